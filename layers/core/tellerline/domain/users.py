"""The identity of the local user."""

import os
import sys


def get_local_user() -> str:
    """Return the user's name by uid where possible, since getpass trusts environment variables."""
    if sys.platform == "win32":
        return os.getlogin()
    import pwd

    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"uid {os.getuid()}"
