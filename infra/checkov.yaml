file: [template.yaml]
framework: [cloudformation]
skip-download: true
quiet: true
compact: true
skip-check:
  # S3 access logs would copy object keys, which may hold names, into logs.
  - CKV_AWS_18
  # A reserved share of a new account's small concurrency quota fails the deployment.
  - CKV_AWS_115
  # The upload queue and the state machine have a dead-letter queue. Other functions can lose no item.
  - CKV_AWS_116
  # The functions reach only AWS's own services, and listen on nothing.
  - CKV_AWS_117
  # These ask for customer-managed keys. The ledger, logs, queues, token and settings use AWS's keys.
  - CKV_AWS_27
  - CKV_AWS_119
  - CKV_AWS_149
  - CKV_AWS_158
  - CKV_AWS_173
  # CloudWatch cannot publish to a topic under AWS's own key, and an alarm holds nothing private.
  - CKV_AWS_26
