#!/usr/bin/env bash
# Measures tsugi on real models and real servers. See scripts/README.md.
#
# usage: scripts/real-models.sh [STEP...]     (default: bench claude servers)
set -euo pipefail

steps='bench tasks stuck edit claude servers replicas cache table question'
root=$(cd "$(dirname "$0")/.." && pwd)
work=${WORK:-${XDG_CACHE_HOME:-$HOME/.cache}/tsugi-real-models}
model=${MODEL:-1.7B-q4_K_M} # a size of SmolLM2, then optionally a quantisation
models=${MODELS:-135M 360M $model}
variants=${VARIANTS:-smol-plain smol}
setups=${SETUPS:-granite-native granite-text granite-plain smol-native smol-plain}
requests=${N:-5}
threads=${THREADS:-$(getconf _NPROCESSORS_ONLN)}

say() { printf '\n== %s\n' "$*"; }
die() { echo "real-models: $*" >&2 && exit 1; }

# need PROGRAM PACKAGE takes a program from PATH, or else from conda-forge.
need() {
	command -v "$1" >/dev/null && return
	local prefix=$work/programs/$1
	if [[ ! -x $prefix/bin/$1 ]]; then
		command -v micromamba >/dev/null || die "$1 is not on PATH; install it, or micromamba to have it fetched"
		say "installing $2 from conda-forge"
		micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$2"
	fi
	PATH=$PATH:$prefix/bin
}

need_gguf() {
	need python3 python
	python3 -m venv "$work/programs/gguf"
	"$work/programs/gguf/bin/pip" install --quiet gguf numpy
}

to_gguf() { "$work/programs/gguf/bin/python" "$root/scripts/to_gguf.py" "$@"; }

need_claude() {
	PATH=$PATH:$work/programs/claude/node_modules/.bin
	command -v claude >/dev/null && return
	need npm nodejs
	npm install --silent --prefix "$work/programs/claude" @anthropic-ai/claude-code
}

# start_ollama serves on a free port with a home of its own, so that the user's Ollama and its models are left alone.
start_ollama() {
	need ollama 'ollama=*=cpu*'
	local log=$work/ollama.log
	: >"$log"
	HOME=$work OLLAMA_MODELS=$work/ollama OLLAMA_HOST=127.0.0.1:0 OLLAMA_NO_CLOUD=1 OLLAMA_MAX_LOADED_MODELS=2 \
		OLLAMA_CONTEXT_LENGTH=8192 ollama serve >>"$log" 2>&1 &
	ollama_pid=$!
	trap 'kill "$ollama_pid" && wait "$ollama_pid"' EXIT
	until [[ $(<"$log") =~ Listening\ on\ (127\.0\.0\.1:[0-9]+) ]]; do
		kill -0 "$ollama_pid" 2>/dev/null || die "Ollama ended; see $log"
		sleep 0.2
	done
	export OLLAMA_HOST=http://${BASH_REMATCH[1]}
}

# create NAME MODELFILE [FLAG...]
create() {
	printf '%s\n' "$2" >"$work/Modelfile"
	ollama create "$1" --file "$work/Modelfile" "${@:3}" >"$work/create.log" 2>&1 ||
		die "cannot create $1; see $work/create.log"
}

# download SIZE gets the weights of SmolLM2.
download() {
	need hf huggingface_hub
	hf download "HuggingFaceTB/SmolLM2-$1-Instruct" --quiet --local-dir "$work/weights/$1" \
		config.json model.safetensors tokenizer.json tokenizer_config.json special_tokens_map.json >/dev/null
}

# import MODEL makes smol:MODEL, whose template takes tools, and smol-plain:MODEL, whose template does not.
import() {
	local weights=smol-weights:$1 size=${1%%-*} quantise=()
	[[ $1 != *-* ]] || quantise=(--quantize "${1#*-}")
	if ! ollama show "$weights" >/dev/null 2>&1; then
		say "importing SmolLM2 $1"
		download "$size"
		create "$weights" "FROM ./weights/$size" ${quantise[@]+"${quantise[@]}"}
	fi
	create_smol "smol:$1" "smol-plain:$1" "$weights"
}

# create_smol NATIVE PLAIN WEIGHTS makes SmolLM2 with a template that takes tools, and with one that does not.
create_smol() {
	local common="FROM $3
PARAMETER stop <|im_start|>
PARAMETER stop <|im_end|>
PARAMETER num_thread $threads"
	create "$1" "$common
TEMPLATE \"\"\"$(<"$root/scripts/smollm2.tmpl")
\"\"\""
	create "$2" "$common
TEMPLATE \"\"\"{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
\"\"\""
}

# quantise REPOSITORY makes NAME.q4.gguf in the work folder, at Q4_0, which Ollama's own import does not offer.
quantise() {
	local name=${1#*/}
	[[ ! -f $work/$name.q4.gguf ]] || return 0
	say "converting $1"
	need hf huggingface_hub
	need llama-quantize 'llama.cpp=*=cpu*'
	need_gguf
	hf download "$1" --quiet --local-dir "$work/weights/$name" \
		--include '*.json' --include '*.safetensors' --include merges.txt --exclude 'onnx/*' >/dev/null
	to_gguf "$work/weights/$name" "$work/$name.gguf"
	llama-quantize "$work/$name.gguf" "$work/$name.part" Q4_0 >"$work/quantise.log" 2>&1 ||
		die "cannot quantise $name; see $work/quantise.log"
	mv "$work/$name.part" "$work/$name.q4.gguf"
	rm "$work/$name.gguf"
}

# create_granite NAME TEMPLATE
create_granite() {
	create "$1" "FROM ./granite-3.3-2b-instruct.q4.gguf
PARAMETER num_thread $threads
TEMPLATE \"\"\"$2\"\"\""
}

# live MODEL FLAG...
live() {
	local variant names=()
	for variant in $variants; do names+=(--model "$variant:$1"); done
	"$work/tsugi" bench live --upstream "$OLLAMA_HOST" -n "$requests" --max-tokens 96 "${names[@]}" "${@:2}"
}

real_test() { (cd "$root" && TSUGI_TEST_OLLAMA=$OLLAMA_HOST go test ./internal/e2e -count=1 -timeout=0 -v -run "$@"); }

step_bench() {
	import "$model"
	live "$model" --temperature 0 --out "$results/bench"
}

# Ollama learns the marker of a call from the template's past calls. Given another, it leaves Granite's calls as text.
import_setups() {
	quantise ibm-granite/granite-3.3-2b-instruct
	quantise HuggingFaceTB/SmolLM2-1.7B-Instruct
	create_granite granite-native "$(<"$root/scripts/granite.tmpl")"
	create_granite granite-text "$(sed 's/}}<|tool_call|>\[/}}<calls>[/' "$root/scripts/granite.tmpl")"
	create_granite granite-plain '{{ range .Messages }}<|start_of_role|>{{ .Role }}<|end_of_role|>{{ .Content }}<|end_of_text|>
{{ end }}<|start_of_role|>assistant<|end_of_role|>'
	create_smol smol-native smol-plain ./SmolLM2-1.7B-Instruct.q4.gguf
}

step_tasks() {
	import_setups
	local setup names=()
	for setup in $setups; do names+=(--model "$setup:latest"); done
	"$work/tsugi" bench tasks --upstream "$OLLAMA_HOST" "${names[@]}" --task "${TASKS:-tuning,held-out}" --out "$results/tasks"
}

step_stuck() {
	import_setups
	"$work/tsugi" bench tasks --upstream "$OLLAMA_HOST" --model smol-plain:latest --model smol-native:latest \
		--fallback granite-text:latest --path tsugi --max-steps 16 --task "${TASKS:-tuning,held-out}" --out "$results/stuck"
}

# Claude Code, cut down to two tools and a sentence, must change a file by calls that the model writes as text.
step_edit() {
	import_setups
	need_claude
	local home
	home=$(mktemp -d "$results/edit.XXXXXX")
	mkdir "$home/project" && printf 'name = kiln\ndebug = true\n' >"$home/project/settings.ini"
	cat >"$home/tsugi.yaml" <<-YAML # so that no other model stands in
		backends: {local: {preset: ollama, url: "$OLLAMA_HOST"}}
		models: {granite: {backend: local, id: "granite-text:latest"}}
		routes: [{models: [granite]}]
	YAML
	(cd "$home/project" && env -i HOME="$home" PATH="$PATH" CLAUDE_CODE_EXTRA_BODY='{"temperature":0}' \
		"$work/tsugi" claude --config "$home/tsugi.yaml" -- \
		--bare --print --verbose --output-format stream-json --max-turns 6 --tools Read,Edit --allowedTools Read,Edit \
		--system-prompt 'You are a coding agent. Read a file before you edit it.' -- \
		'Read the file ./settings.ini, then edit it to change "debug = true" to "debug = false".' </dev/null) |
		tee "$home/transcript.jsonl" | grep -E '^\{"type":"(assistant|user)"' | cut -c 1-600 || true
	[[ $(<"$home/project/settings.ini") == $'name = kiln\ndebug = false' ]] || die "the file is not as asked; see $home"
	echo "Claude Code made the edit."
}

step_table() {
	for each in $models; do
		import "$each"
		live "$each" --temperature 0,default --depth 0,2 --out "$results/table"
	done
}

# Claude Code's own prompt and tools are more than twice this model's window, so it gets one tool and one sentence.
step_claude() {
	import "$model"
	need_claude
	local home word=marigold-$RANDOM
	home=$(mktemp -d "$results/claude.XXXXXX")
	mkdir "$home/project" && echo "$word" >"$home/project/word.txt"
	(cd "$home/project" && env -i HOME="$home" PATH="$PATH" CLAUDE_CODE_EXTRA_BODY='{"temperature":0}' \
		"$work/tsugi" claude --upstream "$OLLAMA_HOST" --model "${variants%% *}:$model" -- \
		--bare --print --verbose --output-format stream-json --max-turns 2 --tools Bash --allowedTools 'Bash(cat:*)' \
		--system-prompt 'You are a coding agent.' -- 'Use the Bash tool to run: cat word.txt' </dev/null) |
		tee "$home/transcript.jsonl" | grep -E '^\{"type":"(assistant|user)"' | cut -c 1-600 || true
	grep -q "\"tool_result\".*$word" "$home/transcript.jsonl" || die "no tool call read the file; see $home"
	echo "Claude Code ran the model's call, and read $word."
}

# llama_test PATTERN runs tests that start llama-server. conda-forge's build is slow at F16, so the model is quantised.
llama_test() {
	local small=135M-q8_0
	import $small
	need llama-server 'llama.cpp=*=cpu*'
	TSUGI_TEST_GGUF=$(ollama show --modelfile smol-weights:$small | sed -n 's/^FROM //p') \
	TSUGI_TEST_LLAMA_SERVER=llama-server TSUGI_TEST_MODEL=smol:$small TSUGI_TEST_PLAIN_MODEL=smol-plain:$small \
		real_test "$1"
}

step_servers() { llama_test '^TestReal(Ollama|LlamaServer)'; }

step_replicas() { llama_test '^TestRealReplicas$'; }

# The test starts servers of its own, which need the stub's file and Ollama's folder of models.
step_cache() {
	[[ -n ${TSUGI_TEST_AGENTS:-} ]] || die "set TSUGI_TEST_AGENTS to a folder that holds claude, codex and opencode"
	need llama-server 'llama.cpp=*=cpu*'
	if [[ ! -f $work/stub.gguf ]]; then
		download 135M
		need_gguf
		to_gguf "$work/weights/135M" "$work/stub.gguf" --stub
	fi
	create_smol stub stub-plain ./stub.gguf
	OLLAMA_MODELS=$work/ollama TSUGI_TEST_LLAMA_SERVER=llama-server TSUGI_TEST_STUB_GGUF=$work/stub.gguf \
		TSUGI_TEST_STUB_MODEL=stub:latest real_test '^TestRealCache$' -parallel 1
}

step_question() {
	import_setups
	TSUGI_TEST_MODEL=granite-text:latest real_test '^TestRealQuestion$'
}

(($#)) || set -- bench claude servers
for step; do
	declare -F "step_$step" >/dev/null || die "there is no step '$step'; the steps are: $steps"
done
mkdir -p "$work" && work=$(cd "$work" && pwd)
results=${RESULTS:-$work/results/$(date +%Y%m%d-%H%M%S)}
mkdir -p "$results" && results=$(cd "$results" && pwd)
need go go
(cd "$root" && go build -o "$work/tsugi" ./cmd/tsugi)
start_ollama
for step; do
	say "$step"
	"step_$step"
done
