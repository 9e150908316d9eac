# A commit that changes several services goes to one, then to half, then to the rest.
# Each must stay Ready for the bake, and the first failure halts the rollout.
release:
  waves: [1, 50%]
  bake: 2s
