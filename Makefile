PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# The demo needs no development tools, but a full install will do.
RUNNABLE := $(or $(wildcard $(INSTALLED)),.venv/.runnable)
PROTOS := $(wildcard protos/redrange/v1/*.proto)
PROTO_OUT ?= protos
RELEASED := protos/released.binpb
PROTOC := PATH="$(BIN):$$PATH" $(BIN)/python -m grpc_tools.protoc --proto_path=protos
LOCK := constraints.txt
# uv has a place of its own, so that `make lock` works when the lock cannot be installed.
UV := .venv/uv
COMPILE := $(UV)/bin/uv pip compile --quiet --universal --python-version 3.11 --no-annotate

.PHONY: demo test bench lint protos released-protos install lock

demo: $(RUNNABLE)
	$(BIN)/python examples/support-bot/demo.py
	@echo "To put the redrange command on your PATH: . $(BIN)/activate"

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadfile

bench: $(INSTALLED)
	@$(BIN)/python -m benchmarks.everything $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint
	$(BIN)/buf format --diff --exit-code
	$(BIN)/buf breaking --against $(RELEASED)

protos: $(INSTALLED)
	$(PROTOC) --python_out=$(PROTO_OUT) --mypy_out=quiet:$(PROTO_OUT) $(PROTOS)
	$(PROTOC) --grpc_python_out=$(PROTO_OUT) --mypy_grpc_out=quiet:$(PROTO_OUT) \
		$(shell grep -l '^service ' $(PROTOS))

# At a release: the contracts as they are now become those that lint holds later ones to.
released-protos: $(INSTALLED)
	$(BIN)/buf breaking --against $(RELEASED)
	$(BIN)/buf build --exclude-source-info --output $(RELEASED)

install: $(INSTALLED)

$(INSTALLED): PACKAGES := '.[agentdojo,agents,models,postgres,triton]' --group dev
.venv/.runnable: PACKAGES := '.[models]'
$(INSTALLED) .venv/.runnable: pyproject.toml $(LOCK)
	@$(PYTHON) -c 'import sys; sys.exit("redrange needs Python 3.11 or later: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint $(LOCK) pip
	$(BIN)/pip install --constraint $(LOCK) --build-constraint $(LOCK) --editable $(PACKAGES)
	touch $@

# Keeps each locked version that still fits pyproject.toml. ARGS=--upgrade takes the newest.
# The Triton server's versions are written as comments, because its numpy contradicts the other.
lock:
	$(PYTHON) -m venv $(UV)
	$(UV)/bin/pip install --quiet --constraint $(LOCK) uv
	$(COMPILE) --no-header --no-deps --group triton-server > $(UV)/triton-server.txt
	$(COMPILE) pyproject.toml --all-extras --group dev --group build $(ARGS) \
		--custom-compile-command 'make lock' --output-file $(LOCK)
	sed 's/^/# triton-server: /' $(UV)/triton-server.txt >> $(LOCK)

.env:
	umask 077 && $(PYTHON) -c 'import secrets; [print(f"{name}={secrets.token_hex(24)}") for name in ("REDRANGE_TOKEN", "POSTGRES_PASSWORD")]' > $@
