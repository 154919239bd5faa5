// The guards on a power-off, and what a fence waits for.
import { list, sentence, span } from "../../lib/words.ts";
import {
  askOperator,
  MINUTES,
  type OfMachine,
  type OfSubject,
  person,
  personAfter,
  time,
  type WithTicket,
} from "./entry.ts";

const silent = ({ machine }: OfMachine): string =>
  `${machine} runs, but its kubelet is silent. Its containers may still write`;
const BY_HAND = "Bring it back, or power it off yourself: unmoor then frees its volumes.";
const approve = ({ subject }: OfSubject): string =>
  `To power it off, approve the incident or run \`unmoor release ${subject} --fence\`.`;

export const FENCE_HOLDS = {
  silent: time(
    "The machine runs, and its Lease is being watched for `silentFor`.",
    (f: OfSubject & { watchMs: number; cordoned: boolean }) => [
      `It runs, but its kubelet is silent. Its Lease must be seen to stand still for ${span(f.watchMs)}${f.cordoned ? " (it is cordoned, so it may be rebooting on purpose)" : ""}.`,
      `Wait, or run \`unmoor release ${f.subject} --fence\`.`,
    ],
  ),
  "silent/fence-off": person("It is silent, and `policy.fence` is `off`.", (f: OfMachine) => [
    `${silent(f)}, and policy.fence is off.`,
    BY_HAND,
  ]),
  "silent/ordered": person("A `release` without `--fence` names a silent machine.", (f: OfSubject) => [
    "It runs, but its kubelet is silent. Its containers may still write.",
    `To power it off first, run \`unmoor release ${f.subject} --fence\`.`,
  ]),
  "cannot-stop": person("The provider cannot stop this kind of machine.", (f: OfMachine & { why: string }) => [
    `${silent(f)}, and it cannot be stopped: ${sentence(f.why)}`,
    "Bring it back, or terminate it yourself: unmoor then frees its volumes.",
  ]),
  "fence-destroys-data": person("A stop would destroy a volume.", (f: OfMachine & { atRisk: readonly string[] }) => [
    `${silent(f)}, and a stop would destroy ${list(f.atRisk)}.`,
    BY_HAND,
  ]),
  "fence-hits-ignored": person(
    "A pod or a claim on it is marked `unmoor/ignore`.",
    (f: OfMachine & { ignored: readonly string[] }) => [
      `${silent(f)}, and a power-off would hit ${list(f.ignored)}, marked unmoor/ignore.`,
      BY_HAND,
    ],
  ),
  "fence-erases-data": person(
    "A stop would erase what a storage engine or a StatefulSet keeps on the node, outside any PersistentVolume.",
    (f: OfSubject & { keepers: readonly string[] }) => [
      `It runs, but its kubelet stays silent. A stop would erase what ${list(f.keepers)} keeps on the machine.`,
      `Check that this data has other copies. ${approve(f)}`,
    ],
  ),
  "mass-silence": person("Too many nodes are silent at once.", (f: OfSubject & { silent: number; nodes: number }) => [
    `${f.silent} of ${f.nodes} nodes are silent, which looks like a fault of the network or the control plane.`,
    `Check the path from the kubelets to the API server. ${approve(f)}`,
  ]),
  "mass-silence/passing": time("Too many were silent a moment ago.", () => [
    "Many nodes were silent a moment ago; this one may follow them back.",
  ]),
  "no-lease": person("There is no Node or no Lease to watch.", (f: OfSubject) => [
    "It runs, but has no Node or no Lease to watch.",
    approve(f),
  ]),
  "no-other-lease": person("No other node's Lease moves.", (f: OfSubject) => [
    "No other node's Lease is moving, so this one's silence says little.",
    approve(f),
  ]),
  "control-plane": person(
    "A fence could cost the control plane its quorum.",
    (f: OfSubject & { alive: number; count: number }) => [
      `It is a control-plane node, and ${f.alive} of ${f.count} others are alive: a fence could cost the quorum.`,
      approve(f),
    ],
  ),
  "one-control-plane": person("Another control-plane node is being fenced.", (f: { rival: string }) => [
    `Another control-plane node, ${f.rival}, has been fenced and is not back yet.`,
    `Bring ${f.rival} back first.`,
  ]),
  "fence-limit": person("`maxFencesPerHour` has been reached.", (f: OfSubject & { recent: number; most: number }) => [
    `${f.recent} machines have been fenced in the last hour, and policy.maxFencesPerHour is ${f.most}.`,
    approve(f),
  ]),
  "other-remediator": person(
    "Another remediator has tainted the Node, and may reboot it.",
    (f: OfSubject & { taint: string }) => [
      `The Node has the taint ${f.taint}, so another remediator is at work on it.`,
      `Leave it to that one. ${approve(f)}`,
    ],
  ),
  "needs-approval": person("A power-off waits for a person's yes.", (f: OfSubject) => [
    "It runs, but its kubelet stays silent. Only a power-off makes its volumes safe to move.",
    approve(f),
  ]),
  "still-ready": time(
    "The Node must be NotReady first. For a fence, it is enough that its Lease has stood still for 26 s while others moved.",
    () => ["Kubernetes has yet to mark the Node NotReady."],
  ),
  "powering-off": time("A power-off is under way.", (f: OfMachine & { detail: string; forMs: number }) => [
    `${f.machine} is still ${f.detail}, ${span(f.forMs)} after the power-off.`,
  ]),
  "could-not-fence": person(
    "The power-off was refused, or has not finished within `fenceTimeout`.",
    (f: OfMachine & WithTicket & { cause: string }) => [
      `Could not fence ${f.machine}, so nothing was released. ${sentence(f.cause)}`,
      askOperator(
        f.ticket,
        "Stop or terminate it yourself, or ask the provider to: unmoor frees its volumes once it is off.",
      ),
    ],
  ),
  "call-in-doubt": time("A power-on waits for a call that got no answer.", () => [
    "An earlier call got no answer, and may still land.",
  ]),
  "call-in-doubt/power-off": time("A power-off of ours may yet have to be undone.", (f: OfMachine) => [
    `Our power-off of ${f.machine} may still have to be undone.`,
  ]),
  booting: personAfter(
    10 * MINUTES,
    "The machine was powered on again, and its kubelet has not reported.",
    (f: OfMachine) => [
      `${f.machine} was powered on again, and its kubelet has not reported yet.`,
      "Look at its console.",
    ],
  ),
  "left-off": person("unmoor cannot tell whether the machine is off by its own doing.", (f: OfMachine & OfSubject) => [
    `${f.machine} is off, but unmoor's power-off was stuck or got no answer, so somebody else may have stopped it. It is left off.`,
    `Start it yourself, or run \`unmoor cleanup ${f.subject}\` to leave it off.`,
  ]),
  "left-off/unnamed": person(
    "The node no longer names the machine that unmoor has powered off.",
    (f: OfMachine & OfSubject) => [
      `unmoor sent ${f.machine} a power-off, and ${f.subject} names no machine any more, so unmoor will not start it.`,
      `Start it yourself, or run \`unmoor cleanup ${f.subject}\` to leave it off.`,
    ],
  ),
  "booting/fails": person(
    "It falls back to off after each power-on.",
    (f: OfMachine & OfSubject & { detail: string }) => [
      `${f.machine} does not stay on: it is ${f.detail} again after each power-on.`,
      `Start it yourself, and see what the provider says. \`unmoor cleanup ${f.subject}\` leaves it off.`,
    ],
  ),
};
