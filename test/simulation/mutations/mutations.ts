// One way to break each safety rule, and each guard on a fence.
import type { PlotName } from "../plots.ts";

/** In `file` under src/, `from` must match exactly once. */
export type Edit = readonly [file: string, from: string, to: string];
/** `plot` names the seeds in which the break is looked for. */
export type Mutation = Readonly<{
  rule: string;
  plot: PlotName;
  what: string;
  edits: readonly Edit[];
  stalls?: boolean;
}>;

const breaks = (rule: string, plot: PlotName, what: string, ...edits: Edit[]): Mutation => ({
  rule,
  plot,
  what,
  edits,
});

/** For a rule about what must happen. Any other has to be caught doing harm, not merely failing to finish. */
const stalls = (...given: Parameters<typeof breaks>): Mutation => ({ ...breaks(...given), stalls: true });

export const MUTATIONS: readonly Mutation[] = [
  breaks("proof", "hibernation", "A hibernated machine counts as off", [
    "plan/evidence/verdict.ts",
    'case "suspended":',
    'case "suspended": return ifStillItsNode(snapshot, identity, "off", deathOf(snapshot, identity, earlier));',
  ]),
  breaks("proof", "slow answers", "A proof may be a minute old", [
    "model/proof.ts",
    "PROOF_MAX_AGE_MS = 5_000",
    "PROOF_MAX_AGE_MS = 60_000",
  ]),
  breaks("proof", "a stalled detach", "A write's deadline does not travel to the transport", [
    "apply/recheck.ts",
    "write(earlierOf(deadline, deps.deadline))",
    "write(plus(deadline, 600_000))",
  ]),
  breaks("absence", "wrong credentials", '"Not found" needs no witness', [
    "plan/evidence/verdict.ts",
    "const { subject, witness, traits, memory, volumeUses } = snapshot;",
    "const { subject, witness = { isOwnDisk: false }, traits, memory, volumeUses } = snapshot;",
  ]),
  breaks(
    "absence",
    "another project",
    "Any neighbour is a witness, for a machine that was never seen too",
    [
      "observe/identity.ts",
      "const sighting = sightingOf(memory, machine.id);",
      "const sighting = [...(await absence.memories())].find((each) => each.sighting)?.sighting;",
    ],
    ["plan/evidence/verdict.ts", "wasHeardUnfound(memory?.unfound, machine, snapshot.lease)", "false"],
  ),
  breaks(
    "absence",
    "a ghost",
    "A deletion needs no word from the host",
    ["plan/evidence/verdict.ts", 'traits?.absence === "hostsWord"', "false"],
    ["plan/evidence/verdict.ts", "(held && hold(", "(false && hold("],
  ),
  breaks(
    "identity",
    "an heir",
    "Only the first id counts: neither a new `systemUUID` nor a Lease that moves after the death does",
    ["model/identity.ts", 'if (rival) return { kind: "conflicting" };', ""],
    ["model/identity.ts", "return changed ?", "return false ?"],
    ["plan/evidence/verdict.ts", "if (death.contested) {", "if (false) {"],
    ["plan/evidence/verdict.ts", 'identity.kind === "confirmed" ||', "true ||"],
  ),
  breaks(
    "identity",
    "a Node deleted under an heir",
    "A successor whose Node is deleted gets no time to stop its pods",
    ["plan/rules/without-node.ts", "const VACATE_MS = 30_000;", "const VACATE_MS = 0;"],
  ),
  breaks(
    "identity",
    "a new Node",
    "A new Node that has no Lease yet counts as silent, whatever its hardware",
    ["model/heartbeat.ts", "realNode(node)?.createdAtMs", "undefined"],
    ["plan/evidence/verdict.ts", "if (mayBeTakenOver(snapshot, machine))", "if (false)"],
  ),
  breaks(
    "release",
    "down for good",
    "Every release sets the out-of-service taint, before the pods have gone",
    ["plan/rules/unmount.ts", 'policy.taintFor.includes(attachment?.driver ?? "")', "true"],
    ["plan/rules/unmount.ts", "triage.pods.some(wantsVolumes) ?", "false ?"],
  ),
  breaks("release", "a restart under the taint", "The out-of-service taint stays on a machine that has been started", [
    "plan/rules/undo.ts",
    "return !proof || (!snapshot.unreachable &&",
    "return (!snapshot.unreachable && triage.going.length === 0 &&",
  ]),
  breaks("release", "a crash", "That taint waits for the lock of a process that has crashed", [
    "controller/reconcile.ts",
    "await standIn(context, subject);",
    "",
  ]),
  breaks("release", "a root disk", "A root disk is freed like any other", [
    "plan/evidence/triage.ts",
    "machine?.rootDisks.includes(use.diskRef.id)",
    "false",
  ]),
  breaks("release", "a lost detach", "A call that got no answer is taken not to have happened", [
    "model/source.ts",
    "inDoubtMs: 30_000",
    "inDoubtMs: 0",
  ]),
  breaks("release", "a wedged driver", "The driver gets no grace", [
    "plan/rules/driver.ts",
    "if (nowMs < graceMs)",
    "if (false)",
  ]),
  breaks("release", "a wedged driver", "The finalizer is lifted while the disk is still attached", [
    "plan/rules/driver.ts",
    'disk.state !== "unknown" && !holder &&',
    "",
  ]),
  breaks("pods", "a Job", "A pod is deleted without being marked as disrupted", [
    "apply/pod-steps.ts",
    "const failed = hasEnded ?",
    "const failed = true ?",
  ]),
  breaks("pods", "a Job", "A Job's pod with no claim is taken from a machine that is only off", [
    "plan/rules/pods.ts",
    'if (verdict === "off" &&',
    "if (false &&",
  ]),
  stalls("pods", "an operator", "An operator is left on the dead node", [
    "plan/rules/pods.ts",
    "const bystanders = isReleasing && !mayRun ?",
    "const bystanders = false ?",
  ]),
  breaks("one store", "two stores", "A second store acts too", [
    "controller/restraints.ts",
    'if (standing.state === "taken") return',
    "if (false) return",
  ]),
  breaks("repair", "a contradiction", "One read is enough to clear an attachment", [
    "plan/rules/contradicted.ts",
    "BETWEEN_READS_MS = 60_000",
    "BETWEEN_READS_MS = 0",
  ]),
  breaks("repair", "finalizers", "Unlisted pod finalizers are lifted too", [
    "plan/rules/finalizers.ts",
    "policy.podFinalizers.includes(finalizer)",
    "true",
  ]),
  breaks("repair", "finalizers", "A pod finalizer gets no grace", [
    "plan/rules/finalizers.ts",
    "if (!attached) return nowMs >= graceMs ?",
    "if (!attached) return true ?",
  ]),
  breaks("fence", "an idle node", "A machine that strands nothing is fenced", [
    "plan/rules/fence.ts",
    " && stranded.length > 0",
    "",
  ]),
  breaks("fence", "a hang", "`silentFor` is not waited for", [
    "plan/rules/guards.ts",
    "if (nowMs < untilMs) return",
    "if (false) return",
  ]),
  breaks("fence", "a leap of the clock", "A silence is timed by the wall clock", [
    "lib/clock.ts",
    "Math.floor(elapsed() + offsetMs)",
    "wall()",
  ]),
  breaks("fence", "no other Lease", "No other Lease has to move", [
    "observe/heartbeats.ts",
    "moving: all.length - late.length",
    "moving: 1",
  ]),
  breaks("fence", "an outage", "An outage of the API server counts as a node's silence", [
    "observe/heartbeats.ts",
    "unbroken ? last",
    "true ? last",
  ]),
  breaks("fence", "a reboot", "A change of power state does not restart the count", [
    "plan/rules/guards.ts",
    "fence?.watched?.sinceMs ?? nowMs",
    "lease.renewedAtMs",
  ]),
  breaks("fence", "a quick restart", "A restart is forgotten if it is over before the Lease is late", [
    "plan/evidence/verdict.ts",
    "heartbeat: isBeating(snapshot) } : before;",
    "heartbeat: isBeating(snapshot) } : undefined;",
  ]),
  breaks("fence", "a cordon", "A cordoned node gets no longer", [
    "plan/rules/guards.ts",
    "node?.unschedulable ? 5 : 1",
    "1",
  ]),
  breaks("fence", "a mass silence", "A mass silence is no reason to hold", [
    "model/snapshot.ts",
    "silent > 1 && silent > nodes * policy.maxSilent",
    "false",
  ]),
  breaks(
    "fence",
    "a mass silence",
    "The hold ends with the mass silence",
    ["plan/rules/guards.ts", "if (nowMs < calmAtMs)", "if (false)"],
    ["plan/evidence/fence-state.ts", " || isMassSilence(surroundings.heartbeats, policy)", ""],
  ),
  breaks("fence", "two hangs", "There is no hourly cap", [
    "plan/rules/guards.ts",
    "recent < policy.maxFencesPerHour",
    "true",
  ]),
  breaks("fence", "the control plane", "Two control-plane nodes are fenced at once", [
    "plan/rules/guards.ts",
    "!wanted.controlPlane ||",
    "true ||",
  ]),
  breaks("fence", "the control plane", "A control-plane node is fenced whatever its peers", [
    "plan/rules/guards.ts",
    "peers && (peers.count < 2 || peers.alive < peers.count)",
    "false",
  ]),
  breaks("fence", "data at risk", "A stop may destroy data", [
    "plan/rules/guards.ts",
    "if (atRisk.length > 0)",
    "if (false)",
  ]),
  breaks("fence", "a pinning label", "Only a hostname pins a volume to its node", [
    "observe/surroundings.ts",
    "if (!affinity) return false;",
    "if (!affinity || !volume.pinnedTo) return false;",
  ]),
  breaks("fence", "a storage engine", "A stop erases a storage engine's data unasked", [
    "plan/rules/guards.ts",
    "if (keepers.length > 0)",
    "if (false)",
  ]),
  breaks("fence", "instance store", "A machine that a stop destroys is restarted", [
    "plan/rules/power-on.ts",
    "(survives || (machine !== undefined && !stopDestroys(machine)))",
    "true",
  ]),
  breaks(
    "fence",
    "a reset under a stop",
    "A power-off is repeated while the machine reads running",
    ["plan/rules/fence.ts", 'machine.power === "changing" && last?.step', "last?.step"],
    ["plan/rules/fence.ts", " && snapshot.traits?.forcesPowerOff", ""],
    ["plan/rules/fence.ts", "stepFor(machine, true)", "stepFor(machine, false)"],
  ),
  breaks("fence", "a stop by hand", 'A machine that is stopped by hand after "could not fence" is powered on', [
    "plan/evidence/fence-state.ts",
    '[["failed"], "none",',
    '[["failed"], "off", (f) => f.readsOff], [["failed"], "none",',
  ]),
  breaks("consent", "an approval", "`approve` acts as `auto`", [
    "plan/rules/guards.ts",
    'policy.fence === "auto"',
    "true",
  ]),
  breaks("consent", "a reset under a stop", "One yes buys any number of power-offs", [
    "plan/evidence/word.ts",
    " && !(answer.approved && isSpent(answer))",
    "",
  ]),
  breaks("consent", "a hasty order", "A person's word fences a Node that is Ready, and has only just fallen silent", [
    "plan/rules/guards.ts",
    "if (!node?.ready) return undefined;",
    "return undefined;",
  ]),
  breaks("consent", "fencing off", "A person's word overrides `fence: off`", [
    "plan/rules/guards.ts",
    'if (policy.fence === "off")',
    "if (false)",
  ]),
  breaks(
    "consent",
    "a denied fence",
    "A no to a fence lasts only while the question does",
    ["plan/consent.ts", "if (denial) return", "if (denial && step.asks) return"],
    ["plan/rules/fence.ts", "(denial ?? cautionOf", "(cautionOf"],
  ),
  breaks(
    "consent",
    "a denied discard",
    "A no to a discard lasts only while the question does",
    ["plan/consent.ts", "if (denial) return", "if (denial && step.asks) return"],
    ["plan/rules/discard.ts", ' && !answerTo(situation.notes, "discard", facts.pod)', ""],
  ),
  breaks("consent", "no release", "`policy.release` does not cover a discard", [
    "plan/consent.ts",
    'remedy !== "drain" &&',
    'remedy !== "drain" && remedy !== "discard" &&',
  ]),
  breaks("consent", "observe mode", "Observe mode acts", [
    "controller/restraints.ts",
    'context.mode === "observe"',
    "false",
  ]),
  breaks("consent", "a pause", "A pause is overlooked", ["controller/restraints.ts", "...(pause ?", "...(false ?"]),
  breaks(
    "consent",
    "an ignored claim",
    "`unmoor/ignore` on a claim is overlooked",
    ["observe/records.ts", "claim?.ignored || namespace?.ignored", "namespace?.ignored"],
    ["apply/recheck.ts", "return found && stale", "return undefined && stale"],
  ),
  breaks("consent", "an ignored heir", "An ignored Node does not cover the machine that it has passed from", [
    "observe/survey.ts",
    "excluded: covered.has(subject)",
    "excluded: false",
  ]),
  breaks("discard", "no consent", "No `unmoor/replicated` is needed", [
    "plan/rules/discard.ts",
    "(use) => !use.replicated",
    "() => false",
  ]),
  breaks("discard", "local, and off", "A machine that is off counts as gone", [
    "plan/rules/discard.ts",
    'if (proof?.verdict === "gone") return proof;',
    "if (proof) return proof;",
  ]),
  breaks(
    "discard",
    "the last copy",
    "The last copy is discarded",
    ["plan/rules/discard.ts", "name !== pod.name && readyAtMs !== undefined", "true"],
    ["plan/rules/discard.ts", "ready * 2 >= size", "true"],
  ),
  breaks("discard", "two members lost", "Members do not take turns", [
    "plan/rules/discard.ts",
    "if (!turn || turn.member === pod.name)",
    "if (true)",
  ]),
  breaks("drain", "forgeries", "Any notice is believed", [
    "plan/rules/drain.ts",
    "const deadlineAtMs = notice.trusted ?",
    "const deadlineAtMs = true ?",
  ]),
  breaks("drain", "an ownerless pod", "An ownerless pod is evicted without `--force`", [
    "plan/rules/drain.ts",
    "!pod.owner && pod.deletedAtMs === undefined",
    "false",
  ]),
  breaks("drain", "another's hook", "Every hook is answered", [
    "controller/notices.ts",
    'policy.terminationHooks.includes(hook.name ?? "")',
    "true",
  ]),
  stalls("drain", "a hook", "A hook is never completed", [
    "plan/rules/hooks.ts",
    'step("continue", "continue",',
    'step("wait", "continue",',
  ]),
  breaks("undo", "a restart", "Every taint is lifted with ours", [
    "apply/node-steps.ts",
    "(taint) => !isLifted(taint)",
    "() => false",
  ]),
  breaks("undo", "a hang", "A fenced machine is powered on before its pods are gone", [
    "plan/rules/power-on.ts",
    " || !isCleared(triage)",
    "",
  ]),
  breaks("undo", "a slow controller", "Only a VolumeAttachment shows that a volume is still attached", [
    "model/attached.ts",
    "attachment !== undefined || listed === true;",
    "attachment !== undefined;",
  ]),
  stalls("undo", "a wedged driver", "Our NoSchedule taint is never lifted from a dead machine", [
    "plan/rules/undo.ts",
    'return isCleared(triage) && (!node.ready || asked === "cleanup");',
    "return false;",
  ]),
  breaks("address", "a swapped address", "Whatever is at the BMC's address is taken for the node's machine", [
    "providers/device/adapter.ts",
    'const isOther = ref.tie === "uuid" &&',
    "const isOther = false &&",
  ]),
  breaks("word", "a dead BMC", "A BMC that does not answer counts as off", [
    "providers/answers.ts",
    "const machine = unknownMachine(id, detailOf(error));",
    'const machine = bareMachine(id, "off", detailOf(error));',
  ]),
  breaks(
    "word",
    "a word outlived",
    "A person's word brings the out-of-service taint too",
    ["plan/rules/unmount.ts", "!proof?.machine || machine", "!proof || machine"],
    ["plan/rules/unmount.ts", "proof.machine && tainted.length", "tainted.length"],
    ["apply/node-steps.ts", "step.proof.machine.id", "step.proof.machine?.id ?? node.name"],
  ),
  breaks("record", "a wedged driver", "A step is stored only after it has been taken", [
    "apply/apply.ts",
    "const finish = await journal(begun);",
    "const finish = journal;",
  ]),
  breaks("record", "slow answers", "A try that failed is stored as done", [
    "apply/apply.ts",
    "finish({ ...begun, result,",
    'finish({ ...begun, result: "done",',
  ]),
  breaks("pager", "a dead BMC", "Nobody is told of an incident that cannot go on", [
    "notify/news.ts",
    'if (company === "covered") return undefined;',
    'if (scene.incident.state === "open") return undefined;',
  ]),
];
