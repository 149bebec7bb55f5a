evenhand run -m --config-dir mine mitigation=none,dropping
