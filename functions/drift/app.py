from tellerline.aws.monitoring import handle_drift

handler = handle_drift
