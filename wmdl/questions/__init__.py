"""The questions that a fitted estimator answers, as mixins that hold no logic of their own."""
