"""How sure a fit is: covariances, tests, and what single rows do to it."""
