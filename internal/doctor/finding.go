// Package doctor checks whether a setup works: it probes the models, reports findings, and proposes configs and fixes.
package doctor

import (
	"fmt"
	"slices"

	"tsugi/internal/config"
	"tsugi/internal/discover"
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

// CheckVersion compares the version of the tsugi that is running at a URL, which is empty if none is, with this one's.
func CheckVersion(url, running, own string) Finding {
	f := finding(OK, "%s; none is running at %s", own, url)
	switch running {
	case "":
	case own:
		f = finding(OK, "%s, as is the one running at %s", own, url)
	default:
		f = finding(Warning, "this is %s, but the one running at %s is %s", own, url, running).
			fixedBy("restart `tsugi serve`: agents are still served by the other version")
	}
	return f.of("tsugi", "version")
}

// CheckServers reports what discovery saw.
func CheckServers(cfg *config.Config, found discover.Result) (findings []Finding) {
	if len(found.Servers) == 0 {
		return []Finding{finding(Fault, "%s", found).of("tsugi", "backends")}
	}
	for _, server := range found.Servers {
		f := finding(OK, "%s answers on the %s wire", server.Backend.URL, server.Backend.Wire)
		switch {
		case server.Problem != "":
			f = finding(Fault, "%s: %s", server.Backend.URL, server.Problem).fixedBy(server.Advice())
		case !serves(cfg, server.Backend.Name) && !server.Ready():
			f = finding(Fault, "%s has no chat model", server.Backend.URL).fixedBy(server.Advice())
		}
		findings = append(findings, f.of(server.Backend.Name, "backend"))
	}
	return findings
}

func serves(cfg *config.Config, backend string) bool {
	return slices.ContainsFunc(cfg.OrderedModels(), func(m *config.Model) bool { return m.Backend == backend })
}

// Apply returns a config file with the findings' settings, and marks those findings as applied. One that cannot be
// written keeps its fix for the user to make, and gains the reason.
func Apply(data []byte, cfg *config.Config, found discover.Result, findings []Finding) []byte {
	for i := range findings {
		f := &findings[i]
		if f.Setting == nil {
			continue
		}
		edited, err := withSetting(data, cfg, found, *f.Setting)
		if err != nil {
			f.Fix += fmt.Sprintf(" (by hand: %v)", err)
			continue
		}
		data, f.Applied = edited, true
	}
	return data
}

// withSetting first lists the discovered models in a file that has none, since to name one ends the discovery of the
// rest. It leaves out a paid one that was no fallback, as listing it would make it one.
func withSetting(data []byte, cfg *config.Config, found discover.Result, s config.Setting) ([]byte, error) {
	stated, err := config.Parse("", data)
	if err != nil {
		return nil, err
	}
	if s.Section == "models" && len(stated.Models) == 0 {
		for name := range cfg.Backends {
			if !serves(cfg, name) {
				return nil, fmt.Errorf("a list of models would leave out those of %s, which lists none now", name)
			}
		}
		models := slices.DeleteFunc(cfg.OrderedModels(), func(m *config.Model) bool {
			return m.ID == "" || !slices.Contains(found.Default, m.Name)
		})
		if data, err = config.AddModels(data, models); err != nil {
			return nil, err
		}
	}
	return config.Set(data, s)
}
