"""The model selection tracker: public benchmarks choose a shortlist, and its internal results revise the weights."""
