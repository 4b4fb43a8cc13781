# The settings that the paper states. It gives no stopping rule for its "at most 20,000 rounds".
defaults: [fast]
learning_rate: 0.01
n_estimators: 20000
early_stopping_rounds: 50
