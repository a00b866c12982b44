package redact

import (
	"encoding/json"
	"strings"
	"testing"
)

func redacted(text string, keys ...string) string {
	Texts([]*string{&text}, Known{Keys: keys, Home: "/scratch/staff/mei", Spared: []string{"mcp__aB3dE5fG7hJ9kL1mN3pQ5__run"}})
	return text
}

// The keys are put together here, so that no scanner of repositories takes them for real.
var details = map[string]string{
	"mail ana.b+x@corp.co.nz, or ANA@Corp.co.nz.":                                        "mail user1@host1.invalid, or user2@host1.invalid.",
	"a\nana@corp.io\n10.1.2.3\n/home/ana":                                                "a\nuser1@host1.invalid\n198.18.0.1\n/home/user1",
	"ssh ana@10.0.0.7 and 8.8.4.4, then 10.0.0.7:22.":                                    "ssh user1@198.18.0.1 and 198.18.0.2, then 198.18.0.1:22.",
	"http://[2a01:4f8:c17::2]:80/ fe80::1%eth0":                                          "http://[2001:db8::1]:80/ 2001:db8::2%eth0",
	"ping db.corp.io; curl https://db.corp.io:8443/v1":                                   "ping host1.invalid; curl https://host1.invalid:8443/v1",
	"postgres://app:p@ss!w@db/app, and db":                                               "postgres://user1:redacted1key@host1.invalid/app, and db",
	"redis://:hunter@localhost":                                                          "redis://:redacted1key@localhost",
	"git@git.corp.io:team/x.git":                                                         "git@host1.invalid:team/x.git",
	"/Users/ana/src and /Users/bo, -Users-ana-src ~bo":                                   "/Users/user1/src and /Users/user2, -Users-user1-src ~user2",
	"file:///home/josé/a -I/home/josé /d/x/home/josé":                                    "file:///home/user1/a -I/home/user1 /d/x/home/user1",
	`C:\Users\tom\new c:/users/tom /mnt/c/Users/tom`:                                     `C:\Users\user1\new c:/users/user1 /mnt/c/Users/user1`,
	`"C:\Users\Ana Bell\x" "C:\Users\Ana Bell"`:                                          `"C:\Users\user1\x" "C:\Users\user1"`,
	"dir C:\\Users\nthen /home/ana&":                                                     "dir C:\\Users\nthen /home/user1&",
	"cd /home/ana\nls":                                                                   "cd /home/user1\nls",
	"use sk-" + "ant-api03-Zx81kQ0aa7Lm and ghp" + "_aB3dE5fG7hJ9kL1m":                   "use redacted1key and redacted2key",
	"AKIA" + "Q3EXMPL7TUVW2XYZ":                                                          "redacted1key",
	"Authorization: Bearer 9f8e7d6c5b4a, so 9f8e7d6c5b4a":                                "Authorization: Bearer redacted1key, so redacted1key",
	`{"api_key": "0123abcd4567ef890123"}`:                                                `{"api_key": "redacted1key"}`,
	`PGPASSWORD=opensesame psql --password swordfish`:                                    `PGPASSWORD=redacted1key psql --password redacted2key`,
	`password: "swordfish"`:                                                              `password: "redacted1key"`,
	"my password is hunter22.":                                                           "my password is redacted1key.",
	"<parameter=token>\n77ab12cd90ef34aa\n</parameter>":                                  "<parameter=token>\nredacted1key\n</parameter>",
	"curl -u ana:swordfish localhost/a?token=77ab12cd90ef34aa&b=1":                       "curl -u ana:redacted1key localhost/a?token=redacted2key&b=1",
	"AWS_SECRET_ACCESS_KEY=wJal/K7MDENG/bPxRfiCY9":                                       "AWS_SECRET_ACCESS_KEY=redacted1key",
	"it is q8Zr2LmX0vT7bN4kWp9sYd3H":                                                     "it is redacted1key",
	"the door opens to plain/old-words, not d[key]":                                      "the door opens to redacted1key, not d[key]",
	"-----BEGIN PRIVATE" + " KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQ\nEFAASC/Kc=\n-----END": "-----BEGIN PRIVATE" + " KEY-----\nredacted1key\n-----END",
	`password='p(s;w0rd' SECRET=90817263 "pin": 90817263`:                                `password='redacted1key' SECRET=10000002 "pin": 10000002`,
	"/Users/bo.li/.claude/projects/-Users-bo-li-app/a":                                   "/Users/user1/.claude/projects/-Users-user1-app/a",
	"~/.claude/projects/-home-kim-app":                                                   "~/.claude/projects/-home-user1-app",
	"/home/CORP/jdoe/x /nfs/home/kim /home1/lee":                                         "/home/user2/user1/x /nfs/home/user3 /home1/user4",
	"/scratch/staff/mei/a /scratch/staff/meiji":                                          "/scratch/staff/user1/a /scratch/staff/meiji",
	"mysql -u root -pS3cr3tPw db; sshpass -p Hunter22x ssh":                              "mysql -u root -predacted1key db; sshpass -p redacted2key ssh",
	"Cookie: session=9f8e7d6c5b4a39281706f5e4":                                           "Cookie: session=redacted1key",
	"db:\n  password: opensesame\n  port: 1":                                             "db:\n  password: redacted1key\n  port: 1",
	"/home/user1 is not /home/ana":                                                       "/home/user2 is not /home/user3",
}

func TestDetailsAreReplacedAtEveryDepthOfJSON(t *testing.T) {
	quote := func(text string) string {
		quoted, _ := json.Marshal(text)
		return strings.ReplaceAll(string(quoted), "é", `\u00e9`)
	}
	slashes := func(text string) string { return strings.ReplaceAll(quote(text), "/", `\/`) }
	for text, want := range details {
		for _, spell := range []func(string) string{strings.Clone, quote, slashes, func(s string) string { return quote(quote(s)) }} {
			if got := redacted(spell(text), "plain/old-words"); got != spell(want) {
				t.Errorf("%s\n got %s\nwant %s", spell(text), got, spell(want))
			}
		}
	}
}

func TestCodeIsLeftAlone(t *testing.T) {
	for line := range strings.Lines(`import "github.com/a/b" // https://github.com/a/b
import List from "../Users/List"; import "./home/feed"; src/home/feed.ts @/home/feed /home/index.html
npm i left-pad@1.3.0 @types/node@^20 a@latest; uses: actions/checkout@v4.1.x; logo@2x.png; y = x@w.T; getty@tty1.service
a[1::2] x[2000::2] std::fs::File 12:30:45 aa:bb:cc:dd:ee:ff
Version="1.2.3.4" numpy==1.26.4.1 v2.0.0.1 1.2.3.4.5 127.0.0.1 0.0.0.0 255.255.255.0 ::1
http://localhost:8080 http://${HOST}/a http://%s/a https://{host} https://example.com a@example.com sqlite:///app.db
"$schema": "https://json-schema.org/draft/2020-12/schema"; postgres://$USER:$PASS@localhost; docker run -u 1000:1000
api_key = os.environ["API_KEY"]; token: string; password = getpass(); key="user_id_2024"; f(password=password, token=self.token2)
mysql -u root -p db; mkdir -p src; session = sessions.get(id); password: str; secret = config.secret; "password": {"type": "string"}; <input type="password">Password</input>; the password is required
API_KEY=$API_KEY PASSWORD=${PASSWORD} api_key="YOUR_API_KEY" Bearer authentication; Bearer $TOKEN; max_token=4096
commit 3e85fce0a1b2c3d4e5f60718293a4b5c6d7e8f90 id 123e4567-e89b-12d3-a456-426614174000 hf_hub_download_file sk-learn-compatible
{"argv":["mysql -p","sshpass -p"],"Password:":"","mysql -p":[1,true]}
TestConvertInt32ToUint64MapV2 mcp__aB3dE5fG7hJ9kL1mN3pQ5__run toolu_01A09q90qw90lq917835lq9Xy /home/$USER /Users/Shared`) {
		if got := redacted(line); got != line {
			t.Errorf("%s became\n%s", line, got)
		}
	}
}

func TestOneStandInThroughout(t *testing.T) {
	first, second := "see /home/bo on box.lan with 77ab12cd90ef34aa", "http://box.lan/?key=77ab12cd90ef34aa /home/ana /home/bo"
	replaced := Texts([]*string{&first, &second}, Known{})
	if got := first + "|" + second; got != "see /home/user1 on host1.invalid with redacted1key|"+
		"http://host1.invalid/?key=redacted1key /home/user2 /home/user1" {
		t.Error(got)
	}
	if len(replaced) != 4 || replaced[0] != (Replacement{Key, "", "redacted1key"}) || replaced[1] != (Replacement{User, "bo", "user1"}) {
		t.Errorf("%+v", replaced)
	}
}

func FuzzJSONStaysJSON(f *testing.F) {
	for text := range details {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted, _ := json.Marshal(map[string]any{"a": text, "token": []string{text}, "key": 123456789012e30, "b" + text: 1})
		if got := redacted(string(quoted)); !json.Valid([]byte(got)) {
			t.Errorf("%s became %s", quoted, got)
		}
	})
}
