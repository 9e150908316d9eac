// Package simulation holds only tests. They drive the real resolver, planner, fold,
// journal and loops' decisions, one step at a time in a seeded order, between a
// model of Git and a model of a cluster, and check what must always hold.
package simulation
