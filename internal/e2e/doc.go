// Package e2e holds only tests. They run the built binary between real clients and scripted backends.
//
// The tests with real agents look for claude, codex and opencode in the folder that TSUGI_TEST_AGENTS names, and are
// skipped without it, except in CI.
package e2e
