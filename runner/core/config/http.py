from runner.targets.http import HttpConfig as HttpConfig
