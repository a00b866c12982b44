package redact

import (
	"net/netip"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"tsugi/internal/lazy"
	"tsugi/internal/secret"
)

// A rule finds what may be a detail, and then says which kind it is, or "" for none.
type rule struct {
	pattern func() *regexp.Regexp
	kind    func(*redactor, match) Kind
	raw     bool // it reads escapes itself, since \t in C:\Users\tom is none
}

const (
	nameChar = `(?:[\pL\pN_]|\\+u(?i:00[c-f][0-9a-f]|0[1-9a-f][0-9a-f]{2}|[13-9a-c][0-9a-f]{3}))`
	homeName = nameChar + `+(?:[.@-]` + nameChar + `+)*`
	slash    = `\\*/`
	homes    = `(?:^|[^\w.@)}\]~-]|\\[nrt]|\\u00..|\s-[A-Za-z])(?:` + slash + `(?:var|usr|export|mnt|nfs|net|data|cygdrive|[a-z]|System|Volumes|Data))*` +
		slash + `(?:home\d*|Users)` + slash
	label   = `[\pL\pN_]+(?:-+[\pL\pN_]+)*`
	domain  = label + `(?:\.` + label + `)+`
	url     = `[A-Za-z][A-Za-z0-9+]+://+`
	inLogin = `[^\s/"'<>\\` + "`]"
)

// rules go in this order, so that each sees what the earlier ones have left.
var rules = []rule{
	{pattern: lazy.Regexp(`PRIVATE KEY(?: BLOCK)?-----\s*((?:[A-Za-z0-9+/=]{16,}\s+)*[A-Za-z0-9+/=]+)`), kind: privateKey},
	{pattern: lazy.Regexp(url + `[^\s/:@"'<>\\]*:(` + inLogin + `+)@`), kind: literal(Key)},
	{pattern: lazy.Regexp(url + `([^\s/:@"'<>\\]+)(?::` + inLogin + `*)?@`), kind: login},
	{pattern: lazy.Regexp(`(?:^|\s)(?:-u|--user)[ =]["']*[\w.@-]+:(` + inLogin + `+)`), kind: password},
	{pattern: lazy.Regexp(`\b(?:(?:mysql\w*|mariadb)\b[^|;&\n]{0,120}? -p|sshpass +-p *)["']*(` + inLogin + `+)`), kind: literal(Key)},
	{pattern: lazy.Regexp(`\b(?:(?:sk|pk|rk)[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xai-|hf_|gsk_|npm_|pypi-|ya29\.)[\w-]{12,}|` +
		`\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\bAIza[\w-]{30,}|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*`), kind: prefixedKey},
	{pattern: lazy.Regexp(`\b(?:Bearer|bearer|Basic|Token) +([\w.~+/-]{8,}=*)`), kind: token},
	{pattern: lazy.Regexp(`(?i)(?:` + passwordNames + `)["']*\s*[:=]\s*["']+([^\s"'\\,]+)["']`), kind: quotedPassword},
	{pattern: lazy.Regexp(`(?i)(?:` + passwordNames + `)` + assigned + assignedValue), kind: namedPassword},
	{pattern: lazy.Regexp(`(?i)(?:` + keyNames + `)` + assigned + `([\w+/~-]+(?:[.:][\w+/~-]+)*=*)`), kind: namedKey},
	{pattern: lazy.Regexp(`(?i)(?:cookie: *|; )[\w.-]+=([\w%+/.~-]{12,}=*)`), kind: cookie},
	{pattern: lazy.Regexp(`[A-Za-z0-9][\w+-]{23,}=*`), kind: randomKey},

	{pattern: lazy.Regexp(`(?i)[a-z](?::|%3A)(?:\\+|` + slash + `)(?:Users|Documents and Settings)(?:\\+|` + slash + `)` +
		`(?:(` + homeName + ` ` + homeName + `)(?:\\+[^"'\\ nrt]|/)|(` + homeName + `(?-i: \p{Lu}\p{Ll}+){0,2}))`), kind: home, raw: true},
	{pattern: lazy.Regexp(homes + `[A-Z][A-Z.]+` + slash + `(` + homeName + `)`), kind: home, raw: true}, // under a domain's name
	{pattern: lazy.Regexp(homes + `(` + homeName + `)`), kind: home, raw: true},
	{pattern: lazy.Regexp(`(?i)\\wsl(?:\$|\.localhost)\\+[\w.-]+\\+home\\+(` + homeName + `)`), kind: home, raw: true},

	{pattern: lazy.Regexp(`([\pL\pN_][\pL\pN_.+-]*)@`), kind: mailbox},
	{pattern: lazy.Regexp(`[\pL\pN_]@(` + domain + `)`), kind: mailHost},
	{pattern: lazy.Regexp(`\d+(?:\.\d+){3,}`), kind: ipv4},
	{pattern: lazy.Regexp(`(?i)\b(?:[23][0-9a-f]{3}:[0-9a-f]{1,4}|f[c-e][0-9a-f]{2})(?::{1,2}[0-9a-f]{1,4})+(?:::)?`), kind: ipv6},
	{pattern: lazy.Regexp(url + `(?:` + inLogin + `*@)?(` + label + `(?:\.` + label + `)*)`), kind: urlHost},
}

// ownHome returns the rule for a home folder that may be in no usual place. One such as /root names nobody.
func ownHome(path string) []rule {
	parent, name := filepath.Split(filepath.Clean(path))
	if len(parent) <= 1 {
		return nil
	}
	pattern := strings.ReplaceAll(regexp.QuoteMeta(filepath.ToSlash(parent)), "/", slash) + `(` + regexp.QuoteMeta(name) + `)(?:[^\pL\pN_]|$)`
	return []rule{{pattern: lazy.Regexp(strings.ToValidUTF8(pattern, ".")), kind: home, raw: true}}
}

// knownRules find a detail again where its place does not give it away. A user's name alone may well be a word of code.
var knownRules = []rule{
	{pattern: lazy.Regexp(domain), kind: again(Host)},
	{pattern: lazy.Regexp(`(?:(?:home|Users)(?:\\+|` + slash + `|%2F)|~)(` + homeName + `)`), kind: homeAgain, raw: true},
	{pattern: lazy.Regexp(`projects(?:\\*/|\\+)(?:[A-Z]-)?-(?:home|Users)-([A-Za-z0-9]+)`), kind: home, raw: true},
	{pattern: lazy.Regexp(`([\w.-]+)@`), kind: again(User)},
}

func when(is bool, kind Kind) Kind {
	if is {
		return kind
	}
	return ""
}

func again(kind Kind) func(*redactor, match) Kind {
	return func(r *redactor, m match) Kind {
		return when(r.known(kind, plain(m.value, kind)) || kind == Host && r.known(kind, strings.ToLower(m.value)), kind)
	}
}

func homeAgain(r *redactor, m match) Kind { return when(inPath(m), again(User)(r, m)) }

// template matches what a program or a reader is to fill in.
var template = lazy.Regexp(`^[$%]|[{}]|\$\(|^\*+$|\.\.\.|(?i:^(?:your|xxx|pass(?:word)?$|user(?:name)?$))`)

func literal(kind Kind) func(*redactor, match) Kind {
	return func(_ *redactor, m match) Kind { return when(!template().MatchString(m.value), kind) }
}

func privateKey(_ *redactor, m match) Kind { return when(len(m.value) >= 16, Key) }

var number = lazy.Regexp(`^\d+$`)

// password is what follows a user's name in a command, where a number is a group's id.
func password(r *redactor, m match) Kind {
	return when(!number().MatchString(m.value) && strings.Contains(m.before, "curl"), literal(Key)(r, m))
}

// login is the name in a URL, for which a token often stands.
func login(r *redactor, m match) Kind {
	if len(m.value) >= 16 && mixed(m.value) {
		return Key
	}
	return when(m.value != "git", literal(User)(r, m))
}

// mixed reports whether a value has what a key has and a word has not.
func mixed(value string) bool {
	return strings.ContainsFunc(value, unicode.IsDigit) && strings.ContainsFunc(value, unicode.IsLetter) || looksRandom(value)
}

var stretch = lazy.Regexp(`[a-z]+|[A-Z]+|\d+`)

// stretches counts the runs of small letters, of capitals and of digits.
func stretches(value string) int { return len(stretch().FindAllStringIndex(value, -1)) }

var words = lazy.Regexp(`^[a-z]+(?:[-_][a-z]{1,11})+$`)

// prefixedKey spares names such as hf_hub_download_file.
func prefixedKey(_ *redactor, m match) Kind {
	return when(!secret.Placeholder(m.value) && (!words().MatchString(m.value) || secretWord().MatchString(m.value)), Key)
}

var secretWord = lazy.Regexp(`^sk-.*(?:secret|key|live|proj|ant)`)

func cookie(r *redactor, m match) Kind {
	return when(strings.Contains(strings.ToLower(m.before), "cookie"), token(r, m))
}

func token(_ *redactor, m match) Kind { return when(mixed(m.value), Key) }

const (
	keyNames      = `key|token|auth|authorization|credentials?|cookie|signature|\bsig|jwt`
	passwordNames = `password|passwd|passphrase|\bpwd|[_-]pass|secret`
	// assigned is what comes between a name and its value: in code, in a command, in tags and in words.
	assigned      = `(?:["']*\s*(?::|=|:=|=>)\s*|["']*>\s*|</arg_key>\s*<arg_value>| is:? | )["']*`
	assignedValue = `([^\s"'<>\\,;&(){}\[\]` + "`" + `]*[^\s"'<>\\,;&(){}\[\].:` + "`])"
)

var (
	// asValue matches where even a word is a value, and not a variable: in a shell's assignment, a query or tags.
	asValue = lazy.Regexp(`(?:[A-Z]=|--[\w-]+[ =]|[?&;]\w+=|(?:parameter|arg_value)[^<>]*>\s*)$`)
	// expression matches names and numbers in code.
	expression = lazy.Regexp(`^[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+$|^[A-Za-z]+\d{0,3}(?:[_:./-]+(?:[A-Za-z]+\d{0,3}|\d{1,4}))+$|` +
		`^[./~*-]|^[\d.]+[eE][+-]?\d+$`)
)

// filled reports whether a value is a value, and not a place for one or the start of a call.
func filled(m match) bool {
	return !template().MatchString(m.value) && strings.IndexAny(m.after, "([") != 0 && !secret.Placeholder(m.value)
}

var describes = lazy.Regexp(`(?i)^(?:string|secret|hidden|required|[a-z_.-]*passw(?:or)?d[a-z_.:-]*)$`)

func quotedPassword(_ *redactor, m match) Kind {
	return when(filled(m) && !describes().MatchString(m.value), Key)
}

// inYAML matches what follows a name on a line of its own, if it is too long a word for a type.
var inYAML = lazy.Regexp(`^: [a-z]{8,}(?:$|[\r\n"]|  )`)

func namedPassword(r *redactor, m match) Kind {
	alone := inYAML().MatchString(m.before[max(0, len(m.before)-2):] + m.value + m.after)
	return when(asValue().MatchString(m.before) && m.value[0] != '-' || alone || mixed(m.value) && !expression().MatchString(m.value), quotedPassword(r, m))
}

// namedKey judges a value by the name that it is given to. Most of those in code are no secret: key = "user_id".
func namedKey(_ *redactor, m match) Kind {
	code := expression().MatchString(m.value) || spells().MatchString(m.value)
	variable := credentialVariable().MatchString(m.before) && m.value[0] != '/'
	return when(filled(m) && mixed(m.value) && (variable && len(m.value) >= 8 || !code && len(m.value) >= 12), Key)
}

// credentialVariable matches a name that is hardly ever that of a map's key or a lexer's token.
var credentialVariable = lazy.Regexp(`(?i:(?:api|access|auth|secret|private|license)[_-]?(?:key|token)["']*\s*[:=]\s*["']+|api-key: )$|(?:KEY|TOKEN)=["']*$`)

var digest = lazy.Regexp(`^sha\d+-|^(?:toolu|call|msg|req|resp|fc|rs)_`)

// randomKey takes what is too mixed for any name. A hash in hexadecimal has no capitals beside its small letters.
func randomKey(_ *redactor, m match) Kind {
	return when(looksRandom(m.value) && !digest().MatchString(m.value) && !strings.HasSuffix(m.before, "h1:"), Key)
}

func looksRandom(value string) bool {
	has := func(class func(rune) bool) bool { return strings.ContainsFunc(value, class) }
	return has(unicode.IsLower) && has(unicode.IsUpper) && 2*stretches(value) >= len(value) && !spells().MatchString(value)
}

// spells matches a name that is made of words, as Int32ToUint64MapV2 is.
var spells = lazy.Regexp(`^(?:[A-Z]?[a-z]{2,}\d{0,4}|[A-Z][a-z]|[A-Z]{2,}\d{0,4}|[AIV]|[vV]\d|[_-]\w?\d*)+$`)

var notAName = lazy.Regexp(`(?i)^(?:shared|public|default|all users|linuxbrew|user(?:name)?|index)$|\.(?:html?|[jt]sx?|css|vue|php|py|json|md)$`)

var separators = lazy.Regexp(`(\\*)[\w ]+(\\+)$`)

// inPath reports whether a name follows a folder's separator, and is not the rest of an escape, as in "C:\\Users\nthen".
func inPath(m match) bool {
	around := separators().FindStringSubmatch(m.before)
	return around == nil || around[1] == around[2] || !strings.ContainsAny(m.value[:1], `bfnrtu\`)
}

func home(_ *redactor, m match) Kind {
	return when(inPath(m) && !notAName().MatchString(m.value), User)
}

var (
	mailDomain = lazy.Regexp(`^` + domain)
	// notMail matches what follows an @ and is no domain: a version, a picture's scale, a systemd unit or a name in code.
	notMail = lazy.Regexp(`^(?:v?\d+\.\d|\dx\.)|\.(?:\pL|[^.]*[\d_][^.]*|\p{Lu}\p{Ll}.*|service|socket|timer|weight|data)$`)
	address = lazy.Regexp(`^\d+(?:\.\d+){3}\b`)
)

func isMail(host string) bool { return host != "" && !notMail().MatchString(host) }

func mailbox(_ *redactor, m match) Kind {
	host := m.after[1:]
	name := mailDomain().FindString(host)
	return when(m.value != "git" && (isMail(name) && !reserved().MatchString(name) || address().MatchString(host)), User)
}

func mailHost(_ *redactor, m match) Kind { return when(isMail(m.value) && !public(m.value), Host) }

var (
	reserved = lazy.Regexp(`(?i)(?:^|\.)(?:localhost|example|example\.(?:com|org|net))$`)
	// inCode are hosts that code needs by name, and that say nothing of its author.
	inCode = lazy.Regexp(`(?i)^(?:www\.)?(?:json-schema\.org|w3\.org|apache\.org|github\.com|gitlab\.com|golang\.org|go\.dev|pypi\.org)$`)
)

func public(host string) bool { return reserved().MatchString(host) || inCode().MatchString(host) }

var noHost = lazy.Regexp(`(?i)(?:file|sqlite3?|unix):/+$|:///$|://////$`)

func urlHost(_ *redactor, m match) Kind {
	return when(!public(m.value) && !address().MatchString(m.value) && !noHost().MatchString(m.before), Host)
}

var version = lazy.Regexp(`(?i)(?:\bv|[=<>~]= ?|\.|(?:version|chrome|section)\W{0,6})$`)

func ipv4(_ *redactor, m match) Kind {
	addr, err := netip.ParseAddr(m.value)
	return when(err == nil && addr.IsGlobalUnicast() && !strings.HasPrefix(m.value, "255.") && !strings.HasPrefix(m.value, "0.") &&
		(addr.IsPrivate() || !version().MatchString(m.before)) || addr.IsLinkLocalUnicast(), IPv4)
}

func ipv6(_ *redactor, m match) Kind {
	_, err := netip.ParseAddr(m.value)
	return when(err == nil, IPv6)
}
