# `make .env` writes the two secrets that this needs. See docs/deployment.md.
name: redrange

x-token: &token
  REDRANGE_TOKEN: ${REDRANGE_TOKEN:?run "make .env", or set a long random one}

x-hardened: &hardened
  restart: unless-stopped
  init: true
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# One service builds each image, since buildx fails when two builds write the same tag.
x-core: &core
  <<: *hardened
  image: redrange-core
  pull_policy: never

x-models: &models
  <<: *hardened
  image: redrange-models
  pull_policy: never
  volumes: ["model-cache:/home/redrange/.cache/huggingface"]
  environment:
    <<: *token
    REDRANGE_INFERENCE_ADDRESS: inference:50051
    REDRANGE_JUDGE_ADDRESS: judge:50051
    HF_TOKEN:

services:
  controller:
    <<: *core
    command: [serve, controller]
    ports: ["127.0.0.1:${REDRANGE_PORT:-50051}:50051"]
    networks: [default, database]
    environment:
      <<: *token
      REDRANGE_DATABASE_URL: postgresql://redrange@postgres/redrange
      PGPASSWORD: &password ${POSTGRES_PASSWORD:?run "make .env", or set a long random one}
      REDRANGE_QUESTIONS_ADDRESS: questions:50051
      REDRANGE_INFERENCE_ADDRESS: inference:50051
      REDRANGE_JUDGE_ADDRESS: judge:50051
      REDRANGE_SANDBOX_ADDRESS: sandbox:50051
      REDRANGE_ATTACKER_ADDRESS: attacker:50051
    depends_on:
      postgres: { condition: service_healthy }
      questions: { condition: service_healthy }
      inference: { condition: service_healthy }
      judge: { condition: service_healthy }

  questions:
    <<: *core
    build: { context: ., target: core }
    command: [serve, questions]
    environment: *token

  inference:
    <<: *models
    build: { context: ., target: models }
    command: [serve, inference]
    extra_hosts: ["host.docker.internal:host-gateway"]

  judge:
    <<: *models
    command: [serve, judge]

  attacker:
    <<: *models
    command: [serve, attacker]

  # It starts trials through the host's Docker socket, which is as good as root on the host.
  sandbox:
    <<: *core
    profiles: [sandbox]
    command: [serve, sandbox]
    group_add: ["${DOCKER_GID:-0}"]
    volumes: ["${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock"]
    environment:
      <<: *token
      REDRANGE_SANDBOX_BACKEND: docker
      REDRANGE_SANDBOX_IMAGE:
      REDRANGE_SANDBOX_RUNTIME:
      REDRANGE_TOOLBOX_IMAGE:

  postgres:
    <<: *hardened
    image: ${POSTGRES_IMAGE:-postgres:17}
    user: postgres
    networks: [database]
    volumes: ["database:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: redrange
      POSTGRES_PASSWORD: *password
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=redrange]
      interval: 2s
      retries: 30

  triton:
    <<: *hardened
    profiles: [gpu]
    image: ${TRITON_IMAGE:-redrange-triton}
    build: { context: ., target: triton }
    user: "10001"
    shm_size: 1gb
    entrypoint: [tritonserver]
    command:
      - --model-repository=/models
      - --model-control-mode=explicit
      - --load-model=${TRITON_MODEL:-engine}
      - --allow-metrics=false
      - --http-address=127.0.0.1
      - --grpc-restricted-protocol=inference,metadata,model-config,model-repository,shared-memory,statistics,trace,logging:authorization=Bearer ${REDRANGE_TOKEN}
    environment:
      HOME: /tmp
      HF_HOME: /home/redrange/.cache/huggingface
      HF_TOKEN:
    volumes:
      - ./deploy/triton/models:/models:ro
      - model-cache:/home/redrange/.cache/huggingface
    healthcheck:
      test:
        - CMD
        - python3
        - -c
        - import urllib.request as web; web.urlopen('http://127.0.0.1:8000/v2/health/ready')
      interval: 5s
      start_period: 30m
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

networks:
  database: { internal: true }

volumes:
  database:
  model-cache:
