package doctor

import (
	"fmt"

	"tsugi/internal/config"
)

// Level is how much a finding matters.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Skipped Level = "skipped"
	Warning Level = "warning" // runs work, but slowly or not always
	Fault   Level = "fault"   // runs fail, or do the wrong thing
)

// A Finding is the outcome of one check.
type Finding struct {
	Subject string          `json:"subject"` // a model, a backend, or tsugi itself
	Check   string          `json:"check"`
	Level   Level           `json:"level"`
	Message string          `json:"message"`
	Fix     string          `json:"fix,omitempty"`
	Setting *config.Setting `json:"setting,omitempty"` // the fix, where it is a setting
	Applied bool            `json:"applied,omitempty"`
}

func finding(level Level, format string, args ...any) Finding {
	return Finding{Level: level, Message: fmt.Sprintf(format, args...)}
}

func (f Finding) of(subject, check string) Finding {
	f.Subject, f.Check = subject, check
	return f
}

func (f Finding) fixedBy(advice string) Finding {
	f.Fix = advice
	return f
}

func (f Finding) fixedBySetting(section, name, key string, value any) Finding {
	f.Setting = &config.Setting{Section: section, Name: name, Key: key, Value: fmt.Sprint(value)}
	f.Fix = fmt.Sprintf("set `%s: %v` on %s, under `%s`", key, value, name, section)
	return f
}
