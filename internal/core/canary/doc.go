// Package canary judges a new version by comparing its requests with the stable's.
package canary
