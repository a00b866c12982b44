// Package redact replaces keys, addresses and the names in home paths, in text that is to be shown to strangers.
//
// A stand-in has the shape of what it replaces, and no character that needs escaping, so JSON stays JSON and a call stays
// a call. None is a word such as "example" or "your", which would make repair take the call for one that is only shown.
package redact

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tsugi/internal/lazy"
	"tsugi/internal/secret"
)

// A Kind is a sort of private detail, in words.
type Kind string

// The kinds.
const (
	Key  Kind = "key"
	User Kind = "user name"
	Host Kind = "host"
	IPv4 Kind = "IPv4 address"
	IPv6 Kind = "IPv6 address"
)

// A Replacement is one detail and what stands for it.
type Replacement struct {
	Kind    Kind
	Was     string // empty for a key
	StandIn string
}

// Known is what no rule could tell from the texts.
type Known struct {
	Keys   []string
	Home   string   // the user's folder, wherever that is
	Spared []string // words that stay, whatever they look like
}

// Texts replaces the details in texts that belong together, each detail by one stand-in throughout.
func Texts(texts []*string, known Known) []Replacement {
	r := &redactor{spared: map[string]bool{}, taken: map[string]bool{}, standIns: map[detail]string{}, counts: map[Kind]int{}}
	r.rules = slices.Concat(ownHome(known.Home), rules)
	all := ""
	for _, text := range texts {
		all += *text + "\n"
	}
	for _, word := range known.Spared {
		r.spared[word] = true
	}
	for _, word := range anyStandIn().FindAllString(all, -1) {
		r.taken[word] = true
	}
	for _, key := range known.Keys {
		if secret.Of(key).In(all) {
			r.standIn(Key, strings.TrimSpace(key))
		}
	}
	// A key or a host that one place gives away is then known in all.
	r.replaceFound(r.replaceKeys(all))
	for _, text := range texts {
		*text = r.replaceKnown(r.replaceFound(r.replaceKeys(*text)))
	}
	var made []Replacement
	for _, d := range r.found {
		if d.kind == Key {
			made = append(made, Replacement{Key, "", r.standIns[d]})
		} else {
			made = append(made, Replacement{d.kind, d.value, r.standIns[d]})
		}
	}
	return made
}

type detail struct {
	kind  Kind
	value string
}

type redactor struct {
	rules    []rule
	spared   map[string]bool // the stand-ins too, which later rules must leave
	taken    map[string]bool // what looks like a stand-in, and was in the texts
	found    []detail
	standIns map[detail]string
	counts   map[Kind]int
}

var anyStandIn = lazy.Regexp(`user\d+|host\d+\.invalid|198\.18\.\d+\.\d+|2001:db8::[0-9a-f]+|\b1\d{7}\b|redacted\d+key`)

// standIn returns the nth stand-in for details like this one.
func (d detail) standIn(n int) string {
	switch {
	case d.kind == User:
		return fmt.Sprintf("user%d", n)
	case d.kind == Host:
		return fmt.Sprintf("host%d.invalid", n)
	case d.kind == IPv4:
		return fmt.Sprintf("198.18.%d.%d", n/256, n%256) // a range for tests, with room for a whole network's listing
	case d.kind == IPv6:
		return fmt.Sprintf("2001:db8::%x", n)
	case number().MatchString(d.value): // it may stand in JSON without quotes
		return fmt.Sprintf("1%07d", n)
	}
	return fmt.Sprintf("redacted%dkey", n)
}

// standIn returns what stands for a value: one that the texts do not have already.
func (r *redactor) standIn(kind Kind, value string) string {
	if kind == Host {
		value = strings.ToLower(value)
	}
	d := detail{kind, value}
	for r.standIns[d] == "" {
		r.counts[kind]++
		if name := d.standIn(r.counts[kind]); !r.taken[name] {
			r.standIns[d], r.found = name, append(r.found, d)
			r.spared[name] = true
		}
	}
	return r.standIns[d]
}

func (r *redactor) known(kind Kind, value string) bool { return r.standIns[detail{kind, value}] != "" }

// replaceKeys replaces the keys that are known, however they are escaped. One may hold another, so the longest go first.
func (r *redactor) replaceKeys(text string) string {
	keys := slices.DeleteFunc(slices.Clone(r.found), func(d detail) bool { return d.kind != Key })
	const most = 64 // each takes a pass; any others are replaced where a rule finds them
	keys = keys[:min(most, len(keys))]
	slices.SortStableFunc(keys, func(a, b detail) int { return cmp.Compare(len(b.value), len(a.value)) })
	parts := strings.Split(text, secret.Mark) // the marks that were there stay
	for _, d := range keys {
		key := secret.Of(d.value)
		for i, part := range parts {
			parts[i] = strings.ReplaceAll(key.Remove(part), secret.Mark, r.standIns[d])
		}
	}
	return strings.Join(parts, secret.Mark)
}

func (r *redactor) replaceFound(text string) string { return r.apply(r.rules, text) }

func (r *redactor) replaceKnown(text string) string {
	// Claude Code names a project's folder by its path, with a dash for each mark. So only a known name shows where it ends.
	text = projectFolder().ReplaceAllStringFunc(text, func(folder string) string {
		parts := projectFolder().FindStringSubmatch(folder)
		name, standIn := "", ""
		for _, d := range r.found {
			if d.kind != User {
				continue
			}
			if dashed := mark().ReplaceAllString(d.value, "-"); len(dashed) > len(name) && strings.HasPrefix(parts[2]+"-", dashed+"-") {
				name, standIn = dashed, r.standIns[d]
			}
		}
		return parts[1] + standIn + parts[2][len(name):]
	})
	return r.apply(knownRules, text)
}

var (
	projectFolder = lazy.Regexp(`(-(?:home|Users)-)([\w-]+)`)
	mark          = lazy.Regexp(`[^A-Za-z0-9]`)
)

func (r *redactor) apply(rules []rule, text string) string {
	for _, rule := range rules {
		seen := text
		if !rule.raw {
			seen = unescaped(text)
		}
		var out strings.Builder
		done := 0
		for _, at := range rule.pattern().FindAllStringSubmatchIndex(seen, -1) {
			m := matchAt(seen, at)
			if kind := rule.kind(r, m); kind != "" && m.value != "" && !r.spared[m.value] && !m.followsString() {
				out.WriteString(text[done:m.start] + r.standIn(kind, plain(text[m.start:m.end], kind)))
				done = m.end
			}
		}
		text = out.String() + text[done:]
	}
	return text
}

// A match is what a rule found: the last of its pattern's groups that took part, and the text around that.
type match struct {
	before, value, after string
	start, end           int
}

var betweenStrings = lazy.Regexp(`^[,:\]}](?:[,:\[\]{}\d.eE+-]|true|false|null)*$`)

// followsString reports whether the quote that seems to open the value closes a string of JSON, as in ["mysql -p","x"].
func (m match) followsString() bool {
	return strings.HasSuffix(m.before, `"`) && betweenStrings().MatchString(m.value)
}

func matchAt(text string, at []int) match {
	for at[len(at)-1] < 0 {
		at = at[:len(at)-2]
	}
	const context = 80
	start, end := at[len(at)-2], at[len(at)-1]
	return match{text[max(0, start-context):start], text[start:end], text[end:min(len(text), end+context)], start, end}
}

var escape = lazy.Regexp(`\\+(?:[nrt/"']|u[0-9a-fA-F]{4})`)

// unescaped returns a text of the same length in which JSON's escapes, at any depth, are no part of a word.
func unescaped(text string) string {
	return escape().ReplaceAllStringFunc(text, func(e string) string {
		if last := e[len(e)-1:]; strings.Contains(`/"'`, last) {
			return strings.Repeat(last, len(e))
		}
		if strings.HasSuffix(strings.ToLower(e), "u003e") { // Go's encoder writes tags so
			return ">" + strings.Repeat(" ", len(e)-1)
		}
		return strings.Repeat(" ", len(e))
	})
}

var backslashes = lazy.Regexp(`\\+(u[0-9a-fA-F]{4}|[nr/])`)

// plain returns a value as it is without JSON's escapes, so that it is one detail wherever it stands.
func plain(value string, kind Kind) string {
	value = backslashes().ReplaceAllStringFunc(value, func(e string) string {
		decoded, _ := strconv.Unquote(`"\` + strings.TrimLeft(e, `\`) + `"`)
		return cmp.Or(decoded, "/")
	})
	if kind == Key {
		return strings.Join(strings.Fields(value), "") // the lines of a private key
	}
	return value
}
