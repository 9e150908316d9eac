# This file makes the project run in staging. With no prod.yaml, it does not run in production.
