// Package architecture holds only the test that keeps the packages' imports as docs/architecture.md describes them.
package architecture
