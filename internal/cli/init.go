package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"tsugi/internal/config"
	"tsugi/internal/cost"
	"tsugi/internal/discover"
	"tsugi/internal/doctor"
	"tsugi/internal/preset"
)

type initOptions struct {
	config, upstream, model string
	paid, prices            []string
	site                    doctor.Site
}

func initCommand() *cobra.Command {
	var options initOptions
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a config from the model servers that are running",
		Example: "  tsugi init\n  tsugi init --paid anthropic/claude-sonnet-4-6\n" +
			"  tsugi init --paid bedrock/jp.anthropic.claude-sonnet-4-6 --region ap-northeast-1",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return options.run(cmd) },
	}
	flags := cmd.Flags()
	configFlag(cmd, &options.config)
	flags.StringVar(&options.upstream, "upstream", "", "the URL of a model server (default: OLLAMA_HOST, or the usual ports)")
	flags.StringVar(&options.model, "model", "", "the model to put first")
	flags.StringArrayVar(&options.paid, "paid", nil, "add a paid fallback, as `provider/model`; may be repeated")
	flags.StringArrayVar(&options.prices, "price", nil,
		"a price that tsugi would ask for, as `model=input,output[,cache_read[,cache_write]]` in USD for a million tokens; may be repeated")
	flags.StringVar(&options.site.Region, "region", "", "the region of a paid model on bedrock or vertex (default: the environment's)")
	flags.StringVar(&options.site.Project, "project", "", "the project of a paid model on vertex (default: the environment's)")
	flags.StringVar(&options.site.URL, "endpoint", "", "the URL of your resource on azure (default: the environment's), or a cloud's private endpoint")
	return cmd
}

func (o *initOptions) run(cmd *cobra.Command) error {
	path, flag := cmp.Or(o.config, config.DefaultPath()), shellFlag("--config", o.config)
	if path == "" {
		return errors.New("you have no config folder; name a file with --config")
	}
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists, and was left as it is. Check it with `tsugi doctor%s`, "+
			"or write another file with --config", path, flag)
	}
	onCloud, err := o.takeCloud()
	if err != nil {
		return err
	}
	paid, err := o.fallbacks(cmd)
	if err != nil {
		return err
	}
	out, cfg, found := cmd.OutOrStdout(), config.Default(), discover.Result{}
	if !onCloud {
		if cfg, found = discover.Local(cmd.Context(), o.upstream, o.model); found.Err != nil {
			return found.Err
		}
		fmt.Fprintln(out, found)
	}
	if o.paid == nil {
		if keys := doctor.KeysInEnv(); keys != nil {
			fmt.Fprintf(out, "Found %s. A paid model is added only with --paid PROVIDER/MODEL.\n", strings.Join(keys, ", "))
		}
		for _, hint := range doctor.CloudHints() {
			fmt.Fprintln(out, hint)
		}
	}
	text, err := doctor.Propose(cfg, found, paid)
	if err == nil {
		cfg, err = config.Parse(path, []byte(text))
	}
	if err != nil {
		return fmt.Errorf("wrote nothing: %w", err)
	}
	if err := doctor.WriteProposal(path, text); err != nil {
		return err
	}
	fmt.Fprintf(out, "\nWrote %s.\n", path)
	for _, line := range append(doctor.Spending(cfg), cfg.Warnings()...) {
		fmt.Fprintln(out, line)
	}
	fmt.Fprintf(out, "Next: `tsugi doctor%s` tests the models, and `tsugi claude%[1]s` starts Claude Code on them.\n", flag)
	return nil
}

// takeCloud reads an upstream at a cloud as the endpoint of paid models, and reports whether it did. One that works as
// an ordinary server stays so, unless --paid names its cloud.
func (o *initOptions) takeCloud() (bool, error) {
	upstream := o.upstream
	if !strings.Contains(upstream, "://") {
		upstream = "https://" + upstream
	}
	address, err := url.Parse(upstream)
	if err != nil {
		return false, nil //nolint:nilerr // discovery says what is wrong with it
	}
	cloud := preset.SiteAt(address.Hostname()).Cloud
	named := slices.ContainsFunc(o.paid, func(choice string) bool { return strings.HasPrefix(choice, cloud+"/") })
	switch {
	case cloud == "" || !named && !preset.SiteOf(cloud, address).NeedsPreset():
		return false, nil
	case o.model != "":
		o.paid = slices.Insert(o.paid, 0, cloud+"/"+o.model)
	case !named:
		return false, fmt.Errorf("wrote nothing: %s lists no models. Name the one to use with --model ID", cloud)
	}
	o.site.URL = upstream
	return true, nil
}

// fallbacks reads the flags about paid models. A price that they lack is asked for on standard input.
func (o *initOptions) fallbacks(cmd *cobra.Command) (paid doctor.Paid, err error) {
	paid = doctor.Paid{Models: o.paid, Prices: map[string]*cost.Price{}, Site: o.site}
	for _, given := range o.prices {
		model, rates, _ := strings.Cut(given, "=")
		if paid.Prices[model], err = parsePrice(rates); err != nil {
			return paid, fmt.Errorf("--price %s: after MODEL=, %w", given, err)
		}
	}
	in, out := bufio.NewReader(cmd.InOrStdin()), cmd.ErrOrStderr()
	paid.Ask = func(model string) (*cost.Price, error) {
		fmt.Fprintf(out, "tsugi knows no price for %s, and a budget needs one. Give USD for a million tokens.\n", model)
		answer := ask(cmd.Context(), in, out, "Input and output, then cache read and cache write if it has those: ")
		if len(splitRates(answer)) == 1 {
			answer += " " + ask(cmd.Context(), in, out, "Output: ")
		}
		fmt.Fprintln(out)
		price, err := parsePrice(answer)
		if err != nil {
			return nil, fmt.Errorf("%s has no price: %w. Answer the question, or add --price %[1]s=INPUT,OUTPUT", model, err)
		}
		return price, nil
	}
	return paid, nil
}

// splitRates splits at commas or at spaces, and never at both, lest "0,5 1,5" be read as four rates.
func splitRates(text string) []string {
	if strings.Contains(text, ",") {
		return strings.Split(text, ",")
	}
	return strings.Fields(text)
}

// parsePrice reads the rates of input, output, and perhaps cache reads and cache writes.
func parsePrice(text string) (*cost.Price, error) {
	var rates []float64
	for _, word := range splitRates(text) {
		rate, err := strconv.ParseFloat(strings.Trim(word, " $"), 64)
		if err != nil || rate < 0 || rate > cost.Million || math.IsNaN(rate) {
			return nil, errors.New("expected rates such as 3,15")
		}
		rates = append(rates, rate)
	}
	if len(rates) < 2 || len(rates) > 4 {
		return nil, errors.New("expected the rates of input and output, such as 3,15")
	}
	// A provider that counts cache writes charges a quarter more for them.
	all := []float64{2: rates[0], 3: 1.25 * rates[0]}
	copy(all, rates)
	return &cost.Price{Input: all[0], Output: all[1], CacheRead: all[2], CacheWrite: all[3]}, nil
}
