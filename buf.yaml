version: v2
modules:
  - path: protos
lint:
  use: [STANDARD, COMMENTS]
breaking:
  use: [FILE]
  # Only the controller calls these services, and it is released with them.
  ignore:
    - protos/redrange/v1/attacker.proto
    - protos/redrange/v1/judge.proto
    - protos/redrange/v1/questions.proto
    - protos/redrange/v1/sandbox.proto
