package preset

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"tsugi/internal/lazy"
)

// Bedrock's two services, by their names in a signature.
const (
	runtime = "bedrock"
	mantle  = "bedrock-mantle"
)

// UnknownProject stands in a URL for the project that only the credentials can tell.
const UnknownProject = "-"

// A Site is where a backend is on a cloud. It is zero for a backend that is on none.
type Site struct {
	Cloud   string // the name of its preset
	Region  string // the cloud's own name for where the host is; Azure's hosts do not tell
	Project string // on Vertex

	base    string // a stated URL, up to where the cloud's own paths begin
	service string // the one of Bedrock's that the URL names
	wire    string // the one that the URL's path names; a path that only tells OpenAI's family gives chat
	ended   bool   // the path ends in that wire's endpoint
	root    string // the API root that the path gives to OpenAI-style models
	dated   bool   // it has a version of Azure's API that wants the deployment in the path
}

var (
	bedrockHost = lazy.Regexp(`(?:^|\.)bedrock-(runtime|mantle)(?:-fips)?\.([a-z0-9-]+)\.(?:vpce\.)?(?:amazonaws\.com(?:\.cn)?|api\.aws)$`)
	vertexHost  = lazy.Regexp(`^(?:([a-z0-9-]+)-)?aiplatform(?:\.([a-z0-9-]+)\.rep|-[a-z0-9]+\.p)?(?:\.mtls)?\.googleapis\.com$`)
	azureHost   = lazy.Regexp(`^[a-z0-9-]+\.(?:privatelink\.)?(?:openai|services\.ai|cognitiveservices)\.azure\.(?:com|us|cn)$`)

	awsRegion    = lazy.Regexp(`^[a-z]{2,8}(-[a-z]+)+-\d+$`)
	googleRegion = lazy.Regexp(`^([a-z]+-[a-z]+\d+|us|eu|global)$`)

	// ownPath finds where a cloud's own paths begin. What comes before is a gateway's.
	ownPath = map[string]func() *regexp.Regexp{
		Bedrock: lazy.Regexp(`(/model(/.*)?|(/anthropic|/openai)?(/v1)?(/messages|/responses|/chat(/completions)?)?)$`),
		Vertex:  lazy.Regexp(`(/v1(beta1)?(/projects(/.*)?)?)?$`),
		Azure: lazy.Regexp(`(/api/projects/[^/]+)?(/anthropic|/openai(/deployments(/[^/]+)?)?|/models)?(/v1)?` +
			`(/messages|/responses|/chat(/completions)?)?$`),
	}
	vertexPath = lazy.Regexp(`/projects/([^/]+)(?:/locations/([^/]+))?`)
)

// SiteAt returns the site at one of a cloud's own hosts, and a zero one for any other host.
func SiteAt(host string) Site {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if !strings.Contains(host, "bedrock") && !strings.Contains(host, "aiplatform") && !strings.Contains(host, "azure") {
		return Site{} // most starts compile no pattern
	}
	if match := bedrockHost().FindStringSubmatch(host); match != nil {
		return Site{Cloud: Bedrock, Region: match[2], service: map[string]string{"runtime": runtime, "mantle": mantle}[match[1]]}
	}
	if match := vertexHost().FindStringSubmatch(host); match != nil {
		return Site{Cloud: Vertex, Region: cmp.Or(match[1], match[2], "global")}
	}
	if azureHost().MatchString(host) {
		return Site{Cloud: Azure}
	}
	return Site{}
}

// SiteOf returns what a URL says of a site on a cloud. Its host may be any, and it may have any part of the real path.
func SiteOf(cloud string, address *url.URL) Site {
	s := SiteAt(address.Hostname())
	if s.Cloud != cloud {
		s = Site{Cloud: cloud}
	}
	whole := strings.TrimRight(address.EscapedPath(), "/")
	path := ownPath[cloud]().FindString(whole)
	s.base = address.Scheme + "://" + address.Host + strings.TrimSuffix(whole, path)

	root := path
	for _, end := range [][2]string{{"/messages", "anthropic"}, {"/responses", "responses"}, {"/chat/completions", "chat"}, {"/chat", "chat"}} {
		if rest, ok := strings.CutSuffix(path, end[0]); ok {
			root, s.wire, s.ended = rest, end[1], true
		}
	}
	switch {
	case strings.Contains(path, "/anthropic/") || strings.HasSuffix(path, "/anthropic"):
		s.wire = "anthropic"
	case strings.Contains(path, "/openai") || strings.Contains(path, "/endpoints"):
		s.wire = cmp.Or(s.wire, "chat")
	}
	switch cloud {
	case Bedrock:
		if s.service == mantle && root == "/v1" {
			s.root = root
		}
		if strings.HasPrefix(path, "/model") {
			s.service = cmp.Or(s.service, runtime)
		} else if s.wire == "anthropic" {
			s.service = cmp.Or(s.service, mantle)
		}
	case Vertex:
		if match := vertexPath().FindStringSubmatch(path); match != nil {
			s.Project = match[1]
			if s.Region == "" || s.Region == "global" { // a regional host processes what it is sent
				s.Region = cmp.Or(match[2], s.Region)
			}
		}
		if strings.Contains(root, "/endpoints/") {
			s.root = root
		}
	case Azure:
		version := address.Query().Get("api-version")
		s.dated = strings.HasPrefix(version, "20") && !strings.HasSuffix(root, "/v1")
		if strings.Contains(root, "/deployments/") || root == "/models" || s.dated && s.wire == "responses" {
			s.root = root
		}
	}
	return s
}

// NeedsPreset reports whether the URL of the site would lead nowhere as that of an ordinary server, for want of a path
// or of the cloud's own header for a key.
func (s Site) NeedsPreset() bool {
	return s.wire == "" && s.service != mantle || s.Cloud == Vertex && s.wire == "anthropic" || s.dated
}

// URL returns the stated URL less the cloud's own path, or else the region's host.
func (s Site) URL() string {
	switch {
	case s.base != "":
		return s.base
	case s.Cloud == Bedrock && s.service == mantle:
		return "https://bedrock-mantle." + s.Region + ".api.aws"
	case s.Cloud == Bedrock:
		return "https://bedrock-runtime." + s.Region + ".amazonaws.com"
	case s.Region == "global":
		return "https://aiplatform.googleapis.com"
	case s.Region == "us" || s.Region == "eu":
		return "https://aiplatform." + s.Region + ".rep.googleapis.com"
	}
	return "https://" + s.Region + "-aiplatform.googleapis.com"
}

// Deployment returns the one on Azure that the URL names, if it does.
func (s Site) Deployment() string {
	_, name, _ := strings.Cut(s.root, "/deployments/")
	return name
}

// IsRegion reports whether a name has the form of one of the cloud's own regions.
func (s Site) IsRegion(name string) bool {
	return s.Cloud == Bedrock && awsRegion().MatchString(name) || s.Cloud == Vertex && googleRegion().MatchString(name)
}
