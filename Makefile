PYTHON ?= python3
STACK ?= tellerline
COUNTRY ?=
PARAMETERS ?=
FILES ?= examples --as-of 2027-01-04
VENV ?= .venv
TESTS ?=

BIN := $(VENV)/bin
UV := $(BIN)/uv
SAM := $(UV) tool run --from aws-sam-cli==1.170.0 sam
CHECKOV := $(UV) tool run checkov==3.4.5

export SAM_CLI_TELEMETRY := 0
export ORT_DISABLE_TELEMETRY := 1
export CKV_SKIP_PACKAGE_UPDATE_CHECK := true
export UV_PROJECT_ENVIRONMENT := $(VENV)
export UV_PYTHON_DOWNLOADS := never

OFFLINE := AWS_EC2_METADATA_DISABLED=true AWS_ACCESS_KEY_ID=testing \
	AWS_SECRET_ACCESS_KEY=testing AWS_DEFAULT_REGION=us-east-1

.PHONY: demo test sandbox lint build deploy lock

demo: $(VENV)/.base
	TELLERLINE_HOME=$$(mktemp -d) && export TELLERLINE_HOME && \
	trap 'rm -r "$$TELLERLINE_HOME"' EXIT && $(BIN)/tellerline process $(FILES)

test: $(VENV)/.test
	$(OFFLINE) OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses auto --dist worksteal $(TESTS)

sandbox: $(VENV)/.test
	$(BIN)/python -m infra.sandbox $(FILES)

# statelint does not know ItemReader's InputType, which AWS requires. The flow tests run that state.
lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	for app in functions/*/app.py; do $(BIN)/mypy $$app || exit 1; done
	$(OFFLINE) $(BIN)/cfn-lint template.yaml infra/retraining.yaml
	grep -v '"InputType"' infra/state_machine.asl.json > $(VENV)/linted.asl.json
	$(BIN)/statelint $(VENV)/linted.asl.json
	$(BIN)/statelint infra/express_state_machine.asl.json
	$(OFFLINE) $(CHECKOV) --config-file infra/checkov.yaml
	$(LAYER_PINS) | diff - layers/core/requirements.txt

build: $(UV)
	$(OFFLINE) $(SAM) build
	python3.13 infra/finish_layer.py .aws-sam/build/CoreLayer/python

deploy: build $(VENV)/.base
	concurrency=$$($(BIN)/python -m infra.concurrency $(STACK)) && \
	set -- $$concurrency $(COUNTRY:%=Country=%) $(PARAMETERS) && \
	$(SAM) deploy --stack-name $(STACK) --resolve-s3 --capabilities CAPABILITY_IAM \
		--no-fail-on-empty-changeset $${1:+--parameter-overrides} "$$@"
	$(BIN)/python -m infra.wait_for_versioning $(STACK)
	$(BIN)/tellerline models publish --bundled --stack $(STACK)

LAYER_PINS := $(UV) export --locked --no-header --no-annotate --no-hashes --no-emit-project \
	--prune rich --prune openpyxl --prune awscrt --prune limits --prune uvicorn

lock: $(UV)
	$(UV) lock
	$(LAYER_PINS) > layers/core/requirements.txt

$(UV):
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv==0.14.0

# Container images often set PYTHONDONTWRITEBYTECODE, which doubles the command's start-up time.
$(VENV)/.base: uv.lock | $(UV)
	$(UV) sync --quiet --locked --inexact --compile-bytecode
	$(BIN)/python -m compileall -q layers/core cli
	touch $@

$(VENV)/.test: uv.lock | $(UV)
	$(UV) sync --quiet --locked --inexact --group test
	touch $@

# PyTorch comes through pip, which keeps a CPU build that is installed or configured already.
$(VENV)/.train: uv.lock $(VENV)/.base
	$(UV) export --locked --extra train --prune torch --no-emit-project --no-hashes \
		| $(UV) pip install --quiet --python $(VENV) --requirement -
	$(BIN)/python -m pip install --quiet torch==2.13.0
	touch $@

$(VENV)/.lint: $(VENV)/.train $(VENV)/.test
	$(UV) sync --quiet --locked --inexact --group lint
	touch $@
