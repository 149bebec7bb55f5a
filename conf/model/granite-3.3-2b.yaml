defaults: [local, _self_]
name: ibm-granite/granite-3.3-2b-instruct
