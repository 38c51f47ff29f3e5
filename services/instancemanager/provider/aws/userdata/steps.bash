# A worker that failed to start is silent and costs money, so it ends itself.
fail() {
	echo "tickscale: $1 failed; shutting down" >&2
	eval "$shutdown_command"
	exit 1
}

metadata() {
	local curl=(curl -fs --noproxy '*' -m 5) token
	token=$("${curl[@]}" -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60' "$metadata_address/latest/api/token") &&
		"${curl[@]}" -H "X-aws-ec2-metadata-token: $token" "$metadata_address/latest/meta-data/$1"
}

patiently() {
	local try
	for try in {1..60}; do
		"$@" && return
		sleep 1
	done
	return 1
}

# login_shell COMMAND prints a line that runs COMMAND in the kind of shell that Ray gets over SSH.
login_shell() {
	local command
	printf -v command 'source ~/.bashrc; export OMP_NUM_THREADS=1 PYTHONWARNINGS=ignore; %s; (eval %q)' "$exports" "$1"
	printf 'bash --login -i -c %q' "$command"
}

# system_variables prints the exports that sshd gets from pam_env, which runuser lacks. Nothing in them is expanded.
system_variables() {
	local line pattern=$'^\\s*(export )?([A-Za-z_][A-Za-z0-9_]*)=["\']?([^#]*)'
	while IFS= read -r line; do
		[[ $line =~ $pattern ]] && printf 'export %s=%q; ' "${BASH_REMATCH[2]}" "${BASH_REMATCH[3]%[\"\']}"
	done < <(awk 1 /etc/environment 2>/dev/null; awk 1 /etc/default/locale 2>/dev/null)
}

on_host() {
	runuser -l "$user" -s /bin/bash -c "$(system_variables)exec $(login_shell "$1")" </dev/null
}

# As in Ray, a command that begins with the engine's name is for the host.
beside_ray() {
	if [[ -n $container && $1 != "$engine"* ]]; then
		on_host "$engine exec $(printf %q "$container") $(login_shell "$1")"
	else
		on_host "$1"
	fi
}

start_container() {
	local options=$run_options
	patiently on_host "$engine info >/dev/null" || return
	if $pull; then
		on_host "$engine pull $(printf %q "$image")" || return
	fi
	if $detect_runtime && on_host "$engine info -f '{{.Runtimes}}' | grep -q nvidia-container-runtime && nvidia-smi"; then
		options+=" --runtime=nvidia"
	fi
	if $detect_shm; then
		options+=$(awk '/^MemAvailable/ { n = $2 * 1024 * 0.33; printf " --shm-size=%.0fb", n < 2e11 ? n : 2e11 }' /proc/meminfo)
	fi
	on_host "$engine run --rm -dit --name $(printf %q "$container") -e LC_ALL=C.UTF-8 -e LANG=C.UTF-8 $options --net=host $(printf %q "$image") bash"
}

# drain DEADLINE REASON runs beside Ray, and takes the head's address and the credentials from this machine's raylet.
drain() {
	local process variable left=$(($1 - $(date +%s)))
	for process in /proc/[0-9]*; do
		grep -qsx raylet "$process/comm" && grep -qszxF "RAY_CLOUD_INSTANCE_ID=$RAY_CLOUD_INSTANCE_ID" "$process/environ" || continue
		while IFS= read -rd '' variable; do
			[[ $variable =~ ^(PATH|RAY_(AUTH|TLS|USE_TLS)[A-Z_]*)= ]] && export "$variable"
		done <"$process/environ"
		flag() { tr '\0' '\n' <"$process/cmdline" | sed -n "s/^--$1=//p"; }
		exec ray drain-node --address "$(flag gcs-address)" --node-id "$(flag node_id)" --reason DRAIN_NODE_REASON_PREEMPTION \
			--reason-message "$2" --deadline-remaining-seconds $((left > 0 ? left : 0))
	done
	return 1
}

drain_on_notice() {
	local deadline pattern='"time" *: *"([^"]+)"'
	until [[ $(metadata spot/instance-action) =~ $pattern ]]; do
		sleep 2
	done
	deadline=$(date -d "${BASH_REMATCH[1]}" +%s) || deadline=$(($(date +%s) + 120))
	give_back "$deadline" 'EC2 spot interruption'
}

drain_before_block_ends() {
	while (($(date +%s) < block[0])); do
		sleep 2
	done
	give_back "${block[1]}" 'the EC2 capacity block ends'
}

give_back() {
	echo "tickscale: $2; draining" >&2
	patiently beside_ray "$(declare -f drain); drain $1 '$2'"
}

# run_all WHERE KIND COMMAND... names a failed command by its number, since its text may hold a secret.
run_all() {
	local where=$1 kind=$2 number=0 command
	for command in "${@:3}"; do
		number=$((number + 1))
		"$where" "$command" || fail "$kind command $number"
	done
}

set_up() {
	instance_id=$(patiently metadata instance-id) || fail "reading the instance id"
	exports="export RAY_HEAD_IP=$(printf %q "$head_ip")"
	run_all on_host initialization "${initialization[@]}"
	if [[ -n $container ]]; then
		start_container || fail "starting the container"
	fi
	run_all beside_ray setup "${setup[@]}"
	exports+=$(printf ' %q' "RAY_CLOUD_INSTANCE_ID=$instance_id" "${start_variables[@]}")
	if [[ -n $block ]]; then
		drain_before_block_ends &
	elif $spot; then
		drain_on_notice &
	fi
	run_all beside_ray start "${start[@]}"
	echo "tickscale: the worker is started" >&2
}

# cloud-init is not held up, since a command may wait for it to end. Without job control, Ray would ignore SIGINT.
set -m
set_up &
