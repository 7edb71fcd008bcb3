from tellerline.aws.retention import handle_retention

handler = handle_retention
