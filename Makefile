PYTHON ?= python3
RECIPE ?= default
BIN := .venv/bin
READY := .venv/.ready
# paper-gpu is the paper's recipe, with its own file last.
BASE = $(RECIPE:-gpu=)
RECIPE_FLAGS = $(patsubst %,experiments/flags/%.flags,$(BASE) $(BASE)/$(DATASET) $(filter %-gpu,$(RECIPE)))
DEMO := runs/synthetic-shop

pretrain: DATASET ?= toys
finetune: DATASET ?= $(shell cat runs/.latest 2>/dev/null || echo toys)

.PHONY: demo test pretrain finetune reproduce bench

demo: $(READY)
	@if [ -d $(DEMO)/export/1 ]; then $(BIN)/mrt evaluate --model=$(DEMO); \
		else $(BIN)/mrt train --data=demo --out=$(DEMO); fi
	@$(BIN)/python -m experiments.try_export $(DEMO)/export/1

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2 --dist loadfile

pretrain: $(READY)
	@test -f "experiments/flags/$(RECIPE).flags" || \
		{ echo "Unknown RECIPE '$(RECIPE)'. Choose default, paper or paper-gpu." >&2; exit 2; }
	@test "$(DATASET)" = demo || $(BIN)/python -m data_prep --dataset="$(DATASET)"
	$(BIN)/mrt pretrain --flagfile=experiments/flags/$(DATASET).flags \
		$(addprefix --flagfile=,$(wildcard $(RECIPE_FLAGS))) --out=runs/$(DATASET) $(FLAGS)
	@mkdir -p runs && echo "$(DATASET)" > runs/.latest

finetune: $(READY)
	$(BIN)/mrt finetune --out=runs/$(DATASET) $(FLAGS)
	@$(BIN)/python -m experiments.paper runs/$(DATASET)

reproduce: $(READY)
	$(BIN)/python -m experiments.reproduce $(FLAGS)

bench: $(READY) .venv-peers/.ready
	$(BIN)/python -m experiments.bench $(FLAGS)

$(READY): setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	@touch $@

.venv-peers/.ready: experiments/peers/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet -r $<
	@touch $@
