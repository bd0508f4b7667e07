from runner.targets import TargetContext as TargetContext
