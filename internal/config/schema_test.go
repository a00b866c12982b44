package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"tsugi/internal/preset"
	"tsugi/internal/wire/wires"
)

type schemaNode struct {
	Ref         string `json:"$ref"`
	Enum        []string
	Items       *schemaNode
	Properties  map[string]schemaNode
	Definitions map[string]schemaNode
	Additional  json.RawMessage `json:"additionalProperties"`
}

func TestSchemaAndReferenceKeepInStepWithTheStructs(t *testing.T) {
	var root schemaNode
	if err := json.Unmarshal([]byte(Schema), &root); err != nil {
		t.Fatal(err)
	}
	listed := referenceKeys(t)
	enums := map[string][]string{
		"preset": preset.Names(), "wire": wires.Names(), "inputs": kinds, "outputs": kinds, "tools": toolModes, "unsure": unsures,
		"roles": roles, "rank": ranks, "default": efforts, "max": efforts, "repeat": repeats, "on_stuck": stuckSteps,
	}
	var paths []string
	var compare func(path, key string, of reflect.Type, node schemaNode)
	compare = func(path, key string, of reflect.Type, node schemaNode) {
		if node.Ref != "" {
			node = root.Definitions[strings.TrimPrefix(node.Ref, "#/definitions/")]
		}
		switch kind := of.Kind(); {
		case of == reflect.TypeFor[*regexp.Regexp](), of == reflect.TypeFor[Globs]():
		case kind == reflect.Pointer:
			compare(path, key, of.Elem(), node)
			return
		case kind == reflect.Slice:
			compare(path+"[]", key, of.Elem(), *node.Items)
			return
		case kind == reflect.Map:
			var entry schemaNode
			if err := json.Unmarshal(node.Additional, &entry); err != nil {
				t.Fatalf("%s: %v", path, err)
			}
			compare(path+".*", key, of.Elem(), entry)
			return
		case kind == reflect.Struct:
			fields := settings(of)
			if !slices.Equal(names(fields), names(node.Properties)) || string(node.Additional) != "false" {
				t.Fatalf("%s has %v, but the schema has %v", of, names(fields), names(node.Properties))
			}
			for name, field := range fields {
				compare(path+"."+name, name, field.Type, node.Properties[name])
			}
			return
		case !slices.Equal(node.Enum, enums[key]):
			t.Errorf("%s is one of %v, but the schema has %v", path, enums[key], node.Enum)
		}
		paths = append(paths, strings.Trim(path, ".*[]"))
	}
	compare("", "", reflect.TypeFor[Config](), root)

	for _, path := range paths {
		if !listed[path] {
			t.Errorf("the reference has no row for %s", path)
		}
		delete(listed, path)
	}
	if len(listed) > 0 {
		t.Errorf("the reference has rows for %v, which are no settings", names(listed))
	}
}

// referenceKeys returns the paths in the first column of the reference's tables of settings.
func referenceKeys(t *testing.T) map[string]bool {
	t.Helper()
	page, err := os.ReadFile("../../docs/reference.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## Config\n")
	section, _, _ = strings.Cut(section, "\n## ")
	keys := map[string]bool{}
	for _, row := range regexp.MustCompile("(?m)^\\|`([^|]+)`\\|").FindAllStringSubmatch(section, -1) {
		for key := range strings.SplitSeq(row[1], "`, `") {
			keys[key] = true
		}
	}
	return keys
}

func TestEveryExampleInTheDocsLoadsAndFitsTheSchema(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile("schema.json")
	if err != nil {
		t.Fatal(err)
	}
	pages, _ := filepath.Glob("../../docs/*.md")
	readme, _ := filepath.Glob("../../README.md")
	fenced, count := regexp.MustCompile("(?ms)^```ya?ml\n(.*?)^```"), 0
	for _, page := range slices.Concat(pages, readme) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range fenced.FindAllSubmatch(text, -1) {
			count++
			example := match[1]
			for _, reference := range variable().FindAllSubmatch(example, -1) {
				if len(reference[2]) == 0 {
					t.Setenv(string(reference[1]), "value-of-"+string(reference[1]))
				}
			}
			if _, err := Parse(page, completed(example)); err != nil {
				t.Errorf("%v\n%s", err, example)
			}
			asJSON, _ := yaml.YAMLToJSON(example) // a failure shows below
			value, _ := jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
			if err := schema.Validate(value); err != nil {
				t.Errorf("%s: %v\n%s", page, err, example)
			}
		}
	}
	if count == 0 {
		t.Error("found no example")
	}
}

// completed gives a fragment the backends and models that it names, if it has no such section of its own.
func completed(example []byte) []byte {
	for _, section := range []struct{ kind, entry string }{{"backend", "{wire: ollama}"}, {"model", "{}"}} {
		if regexp.MustCompile("(?m)^" + section.kind + "s:").Match(example) {
			continue
		}
		_, err := Parse("", example)
		entries := map[string]bool{}
		for _, name := range regexp.MustCompile("unknown "+section.kind+` ("[^"]+")`).FindAllStringSubmatch(fmt.Sprint(err), -1) {
			entries[name[1]+": "+section.entry] = true
		}
		if len(entries) == 0 && section.kind == "backend" {
			entries["only: "+section.entry] = true
		}
		example = fmt.Appendf(nil, "%s%ss: {%s}\n", example, section.kind, strings.Join(names(entries), ", "))
	}
	return example
}
