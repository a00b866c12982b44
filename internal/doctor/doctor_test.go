package doctor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tsugi/internal/config"
)

func TestADamagedStoreIsAFault(t *testing.T) {
	cfg := &config.Config{Store: filepath.Join(t.TempDir(), "tsugi.db")}
	var found []Finding
	report := func(f Finding) { found = append(found, f) }
	CheckStore(t.Context(), cfg, nil, false, report)
	if _, err := os.Stat(cfg.Store); found != nil || err == nil {
		t.Fatalf("with no store it found %v, or made one", found)
	}
	if err := os.WriteFile(cfg.Store, []byte("cut"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, running := range []bool{false, true} {
		found = nil
		CheckStore(t.Context(), cfg, nil, running, report)
		if len(found) != 1 || found[0].Level != Fault || !strings.Contains(found[0].Message, "its header is cut") {
			t.Errorf("found %+v", found)
		}
	}
}
