"""A differential fuzzer: random PyTorch programs must do under the backend what they do eagerly.

operators   the statements that a program may hold, as templates
generate    fills those in, and keeps the ones that eager PyTorch accepts
program     the result, and its source
harness     makes inputs and records what a call did; a failure's script carries a copy
rounding    how far rounding alone can move each element of the results
check       compares; where eager raises an error, so must the backend
shrink      makes a failing program small
"""
