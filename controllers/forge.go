package controllers

import "context"

// Forge is what the loops that talk to a forge need.
type Forge struct{}

func (c Config) runForge(context.Context) error { return nil }
