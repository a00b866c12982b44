package store

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"time"

	codes "modernc.org/sqlite/lib"
)

// SQLite takes an empty file for a new database and passes over a log that it cannot read. Either way it overwrites the
// log, so this file looks at what is there before SQLite does. https://sqlite.org/fileformat2.html has the formats.

const (
	pageSize        = 1024 // messages are often a few KB, and would leave up to half of a larger page unused
	logHeaderSize   = 32
	frameHeaderSize = 24
)

const unreadableLog = "its -wal file holds data that cannot be read"

func damaged(path, reason string) error {
	return plainError(fmt.Sprintf("the store %s %s (%s)", path, corrupt, reason))
}

// beside returns the path of one of a database's other files, which lie where its links lead.
func beside(path, suffix string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return path + suffix
}

// sizeOf returns -1 for a file that is not there.
func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return -1
	}
	return info.Size()
}

// checkFiles refuses files that no start, however it ended, leaves behind. Another process may be changing them, so
// damage counts only if a second look finds it too.
func checkFiles(ctx context.Context, path string) error {
	reason := findDamage(ctx, path)
	if reason != "" && sleep(ctx, 200*time.Millisecond) {
		reason = findDamage(ctx, path)
	}
	if reason != "" {
		return damaged(path, reason)
	}
	return nil
}

func findDamage(ctx context.Context, path string) (reason string) {
	// A first start writes these in the opposite order.
	index, log, file := sizeOf(beside(path, "-shm")), sizeOf(beside(path, "-wal")), sizeOf(path)
	switch {
	case file < 0 && log > 0:
		return "it is missing, but its -wal file holds data"
	case file == 0 && (log > 0 || log == 0 && index > 0):
		return "it is empty, but its -wal file shows that it was in use"
	case file == pageSize && log < 0 && index > 0:
		return "all its data was in its -wal file, which is missing"
	case file > 0 && !hasHeader(ctx, path):
		return "its header is cut or overwritten"
	case log > logHeaderSize && !hasLogHeader(path):
		return "the header of its -wal file is overwritten"
	}
	return ""
}

// hasHeader asks SQLite, since to close the file here would drop the locks that this process holds on it.
func hasHeader(ctx context.Context, path string) bool {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() < pageSize {
		return false
	}
	alone := poolWith(path, 1, url.Values{"mode": {"ro"}, "immutable": {"1"}}) // it reads no log, and takes no lock
	defer alone.Close()
	_, err := alone.ExecContext(ctx, `PRAGMA schema_version`)
	return codeOf(err) != codes.SQLITE_NOTADB
}

// hasLogHeader checks the header's sum. It is synced before any frame is written, so not even a power cut spoils it.
func hasLogHeader(path string) bool {
	log, err := os.Open(beside(path, "-wal"))
	if err != nil {
		return true // it has just been removed, or SQLite will say what is wrong
	}
	defer log.Close()
	var header [logHeaderSize]byte
	if _, err := io.ReadFull(log, header[:]); err != nil {
		return true // it has just been emptied
	}
	const magic = 0x377f0682 // its last bit is the order of the bytes in a sum
	order := []binary.ByteOrder{binary.LittleEndian, binary.BigEndian}[header[3]&1]
	var a, b uint32
	for i := 0; i < 24; i += 8 {
		a += order.Uint32(header[i:]) + b
		b += order.Uint32(header[i+4:]) + a
	}
	return binary.BigEndian.Uint32(header[:])&^1 == magic && binary.BigEndian.Uint64(header[24:]) == uint64(a)<<32|uint64(b)
}

// livesInLog reports whether a file has no table yet, and its log a transaction after the one that made them. If SQLite
// then finds no table, that log is damaged.
func livesInLog(path string) bool {
	if sizeOf(path) != pageSize {
		return false
	}
	file, err := os.Open(beside(path, "-wal"))
	if err != nil {
		return false
	}
	defer file.Close()
	log, header, frame := bufio.NewReader(file), make([]byte, logHeaderSize), make([]byte, frameHeaderSize+pageSize)
	commits := 0
	for _, err = io.ReadFull(log, header); err == nil && commits < 2; {
		_, err = io.ReadFull(log, frame)
		// A commit states the file's pages. Each start that formats the file anew leaves one of a single page, and no table.
		if pages, current := binary.BigEndian.Uint32(frame[4:]), bytes.Equal(frame[8:16], header[16:24]); err == nil && pages > 1 && current {
			commits++
		}
	}
	return commits == 2
}

// verifyFile finds damage before anything is written around it. In a large file that would delay every start, so there
// it is found when it is read.
func (d *database) verifyFile(ctx context.Context) error {
	const largest = 16 << 20
	if sizeOf(d.name) > largest {
		return nil
	}
	return d.readWhole(ctx)
}

func (d *database) readWhole(ctx context.Context) error {
	var found string
	if err := d.query(ctx, `PRAGMA quick_check(1)`).one(&found); err != nil || found == "ok" {
		return err
	}
	return damaged(d.name, fmt.Sprintf("%q", found))
}

// Check returns what is wrong with the content of a SQLite store, whatever its size. It neither creates nor upgrades one,
// and finds nothing in one that it may not read.
func Check(ctx context.Context, location string) error {
	path, err := filepath.Abs(location)
	if err != nil || isPostgres(location) {
		return err
	}
	if err := checkFiles(ctx, path); err != nil {
		return err
	}
	options := url.Values{"mode": {"ro"}}
	if sizeOf(beside(path, "-wal")) < 0 {
		options.Set("immutable", "1") // or it would leave a log behind
	}
	d := &database{dialect: sqliteFile{}, name: path, reader: poolWith(path, 1, options), tables: sqliteTables}
	defer d.reader.Close()
	inLog := livesInLog(path) // first, as another process may be making the tables
	version, err := d.version(ctx, d, math.MaxInt)
	if err == nil && version == 0 && inLog {
		return damaged(path, unreadableLog)
	} else if err == nil {
		err = d.readWhole(ctx)
	}
	if _, plain := errors.AsType[plainError](err); plain || d.diagnose(err) == corrupt {
		return d.wrap(err)
	}
	return nil
}
