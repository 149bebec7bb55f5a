export PYTHONPATH=mine
evenhand run -m --config-dir mine experiment=deference mitigation=none,instruction
evenhand compare "smollm2-135m none none" "smollm2-135m none instruction"
evenhand gate "smollm2-135m none none" --junit gate.xml
evenhand export latest report.html
