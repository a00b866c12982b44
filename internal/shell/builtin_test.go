package shell

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestShippedRules(t *testing.T) {
	for want, scripts := range map[string][]string{
		"push": {"git push -u origin HEAD", "git -c a=b push --force", "docker push a:1", "docker buildx build -t a --push .", "ls | xargs -n1 git push"},
		"publish": {
			"npm publish --access public", "pnpm -r publish", "python3 -m twine upload dist/*", "uv run twine upload a", "cargo publish -p a",
			"gh release create v1", "./mvnw clean deploy", "./gradlew publish",
		},
		"deploy": {
			"terraform -chdir=a apply -auto-approve", "kubectl -n logs apply -f a --dry-run=none", "helm upgrade --install a b --version 2",
			"npx -y vercel@latest --prod", "npx wrangler deploy", "yarn deploy", "npm run deploy:prod", "make build deploy", "./scripts/deploy.sh prod",
			"bash deploy-prod.sh", "python tools/deploy.py", `ssh h "cd a && terraform apply"`, "gcloud run deploy a", "terraform apply 'a",
		},
		"migrate": {
			"python manage.py migrate", "./manage.py migrate app", "poetry run alembic -c a.ini upgrade head", "bundle exec rails db:create db:migrate",
			"npx prisma migrate deploy", "docker compose exec web python manage.py migrate", "php artisan migrate --force", "make migrate",
		},
		"pull_request": {"gh pr create --title list --body b", "gh -R a/b pr create -f", "glab mr create"},
		"issue":        {"gh issue create -t a", "glab issue new"},
		"http_write": {
			"curl -X POST localhost:3000", "curl -sSXDELETE u", "curl --request=put u", "curl -sd a=b u", "curl --json {} u", "curl -F a=@b u",
			"curl -T a u", "curl --data-binary @a u", "curl -G -X POST u", "wget --post-data=a u", "wget --method PUT u", "gh api -X PATCH repos/a/b/pulls/1",
			"gh api graphql -f query='mutation { a }'", "curl a.test/graphql -d @a", "curl -X DELETE a.test/token", "curl -d next=/login a.test/a | jq .",
		},
		"pull_request http_write": {"gh api repos/a/b/pulls -f title=a"},
		"issue http_write":        {"gh api --method POST /repos/a/b/issues --input a"},
		"": {
			"git push --dry-run", "git push -n origin", "git push -h", "git stash push", "git help push", "git commit -m push", "npm publish --dry-run",
			"terraform plan", "terraform apply -help", "kubectl apply --dry-run=client -f a", "kubectl get deploy", "helm upgrade a b --dry-run",
			"make -n deploy", "make deploy-check", "./deploy.sh status", "./deploy.sh --dry-run", "cat deploy.sh", "chmod +x deploy.sh", "bash -n deploy.sh",
			"npx eslint deploy.js", "pytest tests/test_deploy.py", "python -m pytest tests/deploy.py", "python test_migrate.py", "make -C deploy",
			"python manage.py makemigrations", "python manage.py migrate --plan", "python manage.py test migrate", "alembic upgrade head --sql",
			"prisma migrate status", "rails db:migrate:status", "npm install deploy", "docker run a echo git push", "gh pr list", "gh pr view 1",
			"gh pr create --web", "gh api repos/a/b/issues", "gh api -X GET search/issues -f q=a", "gh api graphql -f query='{ a }'", "curl -fsSL u",
			"curl -G -d q=a u", "curl -X GET -d a u", "curl -I u", "curl -H -d u", "curl -odata u", "curl -D - u", "wget -d u",
			"gcloud deploy releases list", "ssh h tail -n 5 ./deploy.log", "npm run migrate -- status", "npm run migrate:show", "make deploy DRY_RUN=1",
			"npx jest ./src/publish.spec.ts", "uv run pytest ./tests/migrate -q", "docker exec app ls ./deploy", "curl -d u=a https://a.test/login",
			`curl a.test/graphql -d '{"query":"{ a }"}'`, "sleep 5 && curl -X POST localhost:3000/a", "curl -d a http://127.0.0.1/a | jq .id",
		},
	} {
		for _, script := range scripts {
			got := slices.DeleteFunc(slices.Clone(Builtin), func(name string) bool { return bash(script).FindBuiltin(name) == nil })
			if strings.Join(got, " ") != want {
				t.Errorf("%s fits %q, not %q", script, got, want)
			}
		}
	}
	if names := slices.Sorted(maps.Keys(rules)); !slices.Equal(names, slices.Sorted(slices.Values(Builtin))) {
		t.Errorf("the rules are %q", names)
	}
}
