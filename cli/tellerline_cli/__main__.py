import sys

from tellerline_cli.main import main

sys.exit(main())
