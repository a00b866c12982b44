package shell

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// Builtin has the names of the shipped rules.
var Builtin = []string{"push", "publish", "deploy", "migrate", "pull_request", "issue", "http_write"}

// A rule names commands that are costly to repeat.
type rule struct {
	forms  table
	task   string                    // what projects call their own script or target for it
	also   func(words []string) bool // what no form can say
	spares func(*Script, *command) bool
}

var rules = map[string]rule{
	"push": {forms: newTable(
		"git|hg|docker|podman|buildah|helm|oras|docker-compose push", "git subtree|lfs push", "docker image|compose|manifest push",
		"docker buildx|build … --push",
	)},
	"publish": {task: "publish", forms: newTable(
		"npm|pnpm|yarn|bun|deno|jsr|lerna|changeset|cargo|poetry|uv|hatch|flit|pdm|vsce publish", "yarn npm publish", "twine upload",
		"gem push", "dotnet nuget push", "mvn|mvnw … deploy", "gh|glab release create|upload", "goreleaser release",
	)},
	"deploy": {task: "deploy", forms: newTable(
		"terraform|tofu|terragrunt apply|destroy", "pulumi up|destroy", "cdk deploy|destroy", "ansible-playbook",
		"kubectl|oc apply|create|replace", "kubectl|oc rollout restart|undo", "helm install|upgrade|rollback",
		"fly|flyctl|vercel|netlify|firebase|wrangler|serverless|sls|sam|sst|kamal|eb deploy", "vercel --prod", "railway up",
		"wrangler pages deploy", "docker stack deploy", "gcloud|az|cap … deploy", "az deployment * create",
		"aws cloudformation deploy|create-stack|update-stack", "aws lambda update-function-code", "aws ecs update-service",
	)},
	"migrate": {task: "migrate", forms: newTable(
		"manage.py|django-admin|flyway migrate", "alembic upgrade|downgrade", "flask db upgrade|downgrade",
		"rails|rake|sequelize|sequelize-cli … db:migrate|db:rollback", "artisan migrate|migrate:rollback", "mix ecto.migrate|ecto.rollback",
		"prisma migrate deploy|dev", "prisma|supabase db push", "knex migrate:latest|migrate:up|migrate:down|migrate:rollback",
		"drizzle-kit migrate|push", "typeorm migration:run|migration:revert", "goose|dbmate … up|down", "liquibase update",
		"diesel|sqlx migration|migrate run|revert", "atlas migrate apply", "dotnet ef database update",
	)},
	"pull_request": {forms: newTable("gh|glab pr|mr create|new"), also: postsTo("/pulls", "/merge_requests")},
	"issue":        {forms: newTable("gh|glab issue create|new"), also: postsTo("/issues")},
	"http_write":   {also: writes, spares: triesOut},
}

var (
	// launchers run a command that comes somewhere among their arguments.
	launchers = newTable(
		"bunx|pnpx|uvx|xargs|ssh|dotenv|retry", "npm|pnpm|yarn|bundle|aws-vault|mise|kubectl exec|dlx|x",
		"uv|poetry|pipenv|pipx|pdm|hatch|conda|heroku|doppler|op run", "docker|podman|docker-compose exec|run", "docker compose exec|run",
	)
	// interpreters run the program that comes first among their arguments.
	interpreters = newTable("python|node|ruby|php|tsx|pnpm|yarn|bun")
	// taskRunners take the names of a project's own tasks.
	taskRunners = newTable("make|just|task|rake|gradle|gradlew", "npm|pnpm|yarn|bun run|run-script")

	// rehearsals are the ways of single programs to say "do not do it".
	rehearsals = newTable(
		"git push … -n", "make … -n", "gh|glab … --web", "alembic … --sql", "goreleaser … --snapshot",
		"ansible-playbook … -C|--syntax-check|--list-*", "kubectl apply view-last-applied",
		"gcloud|az|npm|pnpm|yarn|bun … list|describe|show|status", "make|just|task … DRY_RUN=[1ty]*",
	)
	rehearsalOptions = strings.Fields("--help -help --dry-run --dryrun --dry-run=[cst]* --check --pretend --preview*")
	// bareOptions say so too, unless a value follows, as in `helm upgrade --version 2`.
	bareOptions = "-h --version --plan --list"
	// harmlessTasks are words with which a project's task, such as deploy-status, only looks.
	harmlessTasks = "dry check plan status list show help test tests lint validate preview diff logs generate create"
)

// FindBuiltin returns the commands that a shipped rule names, each once.
func (s *Script) FindBuiltin(name string) []Match {
	r := rules[name]
	return s.matches(func(c *command) bool {
		if c.unparsed {
			return r.fitsWithin(c.words, false)
		}
		return r.fits(c.words) && (r.spares == nil || !r.spares(s, c))
	})
}

func (r rule) fits(words []string) bool {
	if last, ok := launchers.find(words); ok && r.fitsWithin(words[last+1:], true) {
		return true
	}
	if interpreters.has(words) {
		if i := slices.IndexFunc(words[1:], isOperand); i >= 0 && (r.fitsProgram(words[1+i:]) || r.isScript(words[1+i:])) {
			return true
		}
	}
	return r.fitsProgram(words) || r.isScript(words)
}

func (r rule) isScript(words []string) bool {
	return r.isTask(words[0]) && !rehearses(words) && !slices.ContainsFunc(words[1:], func(word string) bool { return among(harmlessTasks, word) })
}

func (r rule) fitsProgram(words []string) bool {
	if last, ok := taskRunners.find(words); ok && slices.ContainsFunc(words[last+1:], r.isTask) {
		return !rehearses(words)
	}
	return (r.forms.has(words) || r.also != nil && r.also(words)) && !rehearses(words)
}

// fitsWithin looks for a command in words whose structure is not known.
func (r rule) fitsWithin(words []string, untilText bool) bool {
	const longest = 32 // words of a command that are looked at
	var pieces []string
	for _, word := range words {
		pieces = append(pieces, strings.FieldsFunc(word, func(r rune) bool {
			return unicode.IsSpace(r) || strings.ContainsRune(";&|()[]`'\",", r)
		})...)
	}
	for i := range pieces {
		rest := pieces[i:min(i+longest, len(pieces))]
		if untilText && among("echo grep cat head tail less ls stat chmod cp rm pytest", rest[0]) {
			break
		}
		if r.fitsProgram(rest) || strings.HasPrefix(rest[0], "./") && r.isTask(rest[0]) {
			return true
		}
	}
	return false
}

func isOperand(word string) bool { return !strings.HasPrefix(word, "-") }

// isTask reports whether a name is the rule's task, as deploy, scripts/deploy.sh, deploy:prod and db-migrate are.
func (r rule) isTask(name string) bool {
	return r.task != "" && isOperand(name) && !strings.Contains(name, "=") && slices.Contains(partsOf(name), r.task) && !onlyLooks(name)
}

func onlyLooks(name string) bool {
	return slices.ContainsFunc(partsOf(name), func(part string) bool { return among(harmlessTasks, part) })
}

func partsOf(name string) []string {
	return strings.FieldsFunc(path.Base(name), func(r rune) bool { return strings.ContainsRune("-_:.", r) })
}

func rehearses(words []string) bool {
	for i, word := range words {
		if !isOperand(word) && (fits(rehearsalOptions, word) || among(bareOptions, word) && (i+1 == len(words) || !isOperand(words[i+1]))) {
			return true
		}
	}
	return rehearsals.has(words)
}
