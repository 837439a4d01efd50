PYTHON ?= python3
TASKS := train check test lint docs install lowest newest pins

.PHONY: $(TASKS)
$(TASKS):
	$(PYTHON) scripts/tasks.py $@
