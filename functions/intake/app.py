from tellerline.aws.handlers import create_handler

handler = create_handler("intake")
