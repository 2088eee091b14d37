package history

import (
	"log/slog"
	"strings"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
)

const (
	defaultKeep = 90 * 24 * time.Hour
	// minKeep catches "0s" that is meant as "for ever", and "3m" that is meant as months.
	minKeep = 2 * time.Hour
)

type settings struct {
	SQLite       string        `yaml:"sqlite,omitempty"`
	Postgres     config.Secret `yaml:"postgres,omitempty"`
	PostgresFile string        `yaml:"postgresFile,omitempty"`
	Keep         time.Duration `yaml:"keep"`
	Timeout      time.Duration `yaml:"timeout"`

	postgres *config.SecretSource
}

func decodeSettings(block *config.Block) *settings {
	cfg := &settings{Keep: defaultKeep, Timeout: 30 * time.Second}
	block.Decode(cfg)
	cfg.SQLite = strings.TrimSpace(cfg.SQLite)
	cfg.postgres = block.Secret("postgres", cfg.Postgres, cfg.PostgresFile, store.CheckPostgres)
	switch {
	case cfg.SQLite == "" && cfg.postgres == nil:
		block.Errorf("sqlite", "is missing; set it to the path of a file, or set postgres or postgresFile")
	case cfg.SQLite != "" && cfg.postgres != nil:
		block.Errorf("sqlite", "postgres is set too; keep one of the two")
	case strings.Contains(cfg.SQLite, "://"), strings.HasPrefix(cfg.SQLite, "file:"), cfg.SQLite == ":memory:":
		block.Errorf("sqlite", "takes the path of a file, such as /var/lib/jobherald/history.db; for PostgreSQL, use the key postgres")
	case strings.HasPrefix(cfg.SQLite, "~"):
		block.Errorf("sqlite", `"~" is not expanded here; write ${HOME} in its place`)
	}
	if cfg.Keep < minKeep {
		block.Errorf("keep", "must be 2h or more; write 90d for 90 days, or 3650d for ten years")
	}
	if cfg.Timeout <= 0 {
		block.Errorf("timeout", "must be more than 0s")
	}
	return cfg
}

// optionsOf names the database of a history sink's block, which has been decoded.
func optionsOf(block *config.Block, log *slog.Logger) store.Options {
	cfg := block.Decoded().(*settings)
	opts := store.Options{SQLite: cfg.SQLite, Log: log}
	if cfg.postgres != nil {
		opts.Postgres = cfg.postgres.Value
	}
	return opts
}
