package config

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

const defaultHeadPort = "6379"

// RivalAdvice is what to do about a File.RivalLine.
const RivalAdvice = "starts both tickscale and Ray's own autoscaler, which would undo each other's work: add --no-monitor to `ray start`"

var (
	// upCommand finds the program in a command that runs `tickscale up`.
	upCommand = regexp.MustCompile(`([^\s;&|"']+)["']?\s+up\s[^;&|]*--config\b`)
	headPort  = regexp.MustCompile(`\bray start\b[^;&|]*\s--port[= ](\d+)`)
)

// readLauncher reads what `ray up` does with the file: which files it copies, and how it starts the head.
func (c *cluster) readLauncher() {
	root, file := c.root, c.file
	headCommands := strings.Join(readCommands(root.get("head_start_ray_commands")), ";")
	file.HeadPort = defaultHeadPort
	if match := headPort.FindStringSubmatch(headCommands); match != nil {
		file.HeadPort = match[1]
	}
	if synced := root.get("cluster_synced_files"); synced.filled() {
		file.SyncedFilesLine = synced.line
	}
	programs := upCommand.FindAllStringSubmatch(headCommands, -1)
	if len(programs) > 0 && strings.Contains(headCommands, "--head") &&
		!strings.Contains(headCommands, "--no-monitor") && !strings.Contains(headCommands, "--dry-run") {
		file.RivalLine = root.get("head_start_ray_commands").line
		root.get("head_start_ray_commands").warnf("%s", RivalAdvice)
	}
	for _, mount := range root.get("file_mounts").entries() {
		if slices.ContainsFunc(programs, func(match []string) bool { return path.Base(match[1]) == path.Base(mount.key) }) {
			file.OwnMount = mount.key
		} else {
			file.SyncedFilesLine = root.get("file_mounts").line
		}
	}
	if again := root.get("file_mounts_sync_continuously"); again.isTrue() && file.SyncedFilesLine != 0 {
		again.warnf("is ignored, since tickscale never updates a node that has joined: files are copied once, to each new worker")
	}
	file.WantsAdapter = root.get("metadata", "tickscale", "adapter").boolean(false)
	if file.Provider.Type == ProviderAWS && !file.WantsAdapter && file.SyncedFilesLine == 0 {
		warnOfStoppedNodes(root.get("provider", "cache_stopped_nodes"))
	}
}

func warnOfStoppedNodes(cache field) {
	if !cache.boolean(true) {
		return
	}
	asks := "asks"
	if !cache.present() {
		asks = "is true unless it is set, which asks"
	}
	cache.warnf("%s Ray to stop workers and reuse them, but tickscale's own provider always terminates them: "+
		"set it to false, or set metadata.tickscale.adapter to true", asks)
}
