from tellerline.aws.monitoring import handle_shadow

handler = handle_shadow
