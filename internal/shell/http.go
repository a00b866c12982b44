package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// A client is a program that makes an HTTP request. Its options are given as globs.
type client struct {
	method, body, query []string // options that name the method, give a body, or turn the body into a query
	valued              string   // its short options that take a value
}

var (
	curl = client{
		method: []string{"-X", "--request"}, body: []string{"-[dFT]", "--data*", "--form*", "--json", "--upload-file"},
		query: []string{"-G", "--get"}, valued: "AbcCdDeEFHKmoPQrtTuUwxXyYz",
	}
	wget = client{method: []string{"--method"}, body: []string{"--post-data", "--post-file"}}
	api  = client{method: []string{"-X", "--method"}, body: []string{"-[fF]", "--field", "--raw-field", "--input"}, valued: "fFHpqtX"}

	apiCalls = newTable("gh|glab api")
)

// method returns the HTTP method that a command uses, or "" if it is no client.
func method(words []string) string {
	switch program := path.Base(words[0]); {
	case program == "curl":
		return curl.methodOf(words[1:])
	case program == "wget":
		return wget.methodOf(words[1:])
	case !apiCalls.has(words):
		return ""
	case slices.Contains(words, "graphql") && !strings.Contains(strings.Join(words, " "), "mutation"):
		return "GET"
	}
	return api.methodOf(words[1:])
}

func (c client) methodOf(arguments []string) string {
	var named, implied, query string
	for i := 0; i < len(arguments); i++ {
		options, value := c.split(arguments[i])
		for _, option := range options {
			takesValue := fits(c.method, option) || fits(c.body, option) || len(option) == 2 && strings.Contains(c.valued, option[1:])
			if takesValue && value == "" && i+1 < len(arguments) {
				i++
				value = arguments[i]
			}
			switch {
			case fits(c.method, option):
				named = strings.ToUpper(value)
			case fits(c.body, option):
				implied = "POST"
			case fits(c.query, option):
				query = "GET"
			}
		}
	}
	return cmp.Or(named, query, implied, "GET")
}

// split reads an argument such as -sSXPOST or --request=POST.
func (c client) split(argument string) (options []string, value string) {
	if strings.HasPrefix(argument, "--") {
		option, value, _ := strings.Cut(argument, "=")
		return []string{option}, value
	}
	for i := 1; i < len(argument) && argument[0] == '-'; i++ {
		options = append(options, "-"+argument[i:i+1])
		if strings.IndexByte(c.valued, argument[i]) >= 0 {
			return options, argument[i+1:]
		}
	}
	return options, ""
}

func fetches(words []string) bool { return among("GET HEAD OPTIONS", method(words)) }

func writes(words []string) bool { return method(words) != "" && !fetches(words) }

// postsTo returns a test for a call of a forge's API that adds to one of those lists.
func postsTo(lists ...string) func(words []string) bool {
	return func(words []string) bool {
		return apiCalls.has(words) && method(words) == "POST" && slices.ContainsFunc(words, func(word string) bool {
			return isOperand(word) && slices.Contains(lists, "/"+path.Base(word))
		})
	}
}
