// Data that lives on the machine itself.
import { list, span } from "../../lib/words.ts";
import { MINUTES, type OfPod, type OfSubject, type OfVolume, person, personAfter, time } from "./entry.ts";

/** A machine that is only rebooting needs nobody. */
const REBOOT_MS = 5 * MINUTES;

type Pinned = OfPod & Readonly<{ node: string; about: readonly string[] }>;
type Behind = OfPod & Readonly<{ member: string; ms: number }>;

const pinned = (f: Pinned): string => `${f.pod} can run only on ${f.node}, which holds ${list(f.about)}.`;
const behind = (f: Behind): string =>
  `${f.member} started afresh before it, and must have been Ready for ${span(f.ms)} first.`;

export const LOCAL_HOLDS = {
  "local-volume": personAfter(
    REBOOT_MS,
    "A pod's data is on a machine that is down, and not destroyed.",
    (f: Pinned) => [
      pinned(f),
      "Bring the machine back. Its data is given up only once the machine has been destroyed.",
    ],
  ),
  "local-volume/hung": person(
    "That machine runs, and its node stays silent.",
    (f: Pinned & OfSubject & { mayFence: boolean }) => [
      `${pinned(f)} The machine runs, but its kubelet stays silent.`,
      f.mayFence
        ? `To power it off and on again, run \`unmoor release ${f.subject} --fence\`.`
        : "Bring it back, or reboot it yourself: unmoor may not power it off and on again.",
    ],
  ),
  "local-volume/no-id": person(
    "No source can say what became of that machine.",
    (f: Pinned & OfSubject & { hasNode: boolean }) => [
      `${pinned(f)} No source can say whether it is gone for good.`,
      `If the machine is gone for good, ${f.hasNode ? `run \`kubectl delete node ${f.node}\`, and then ` : ""}run \`unmoor release ${f.subject} --discard\`.`,
    ],
  ),
  "local-volume/driver": personAfter(
    REBOOT_MS,
    "The volume is a driver's, or cannot leave the machine, and is never discarded.",
    (f: Pinned) => [pinned(f), "Bring the machine back. If it is gone for good, delete the claim and the pod."],
  ),
  "local-volume/unpinned": personAfter(REBOOT_MS, "Elsewhere, the pod would find an empty directory.", (f: Pinned) => [
    `${f.pod} would find an empty directory elsewhere: ${list(f.about)} is a path on its node, and is not pinned to that alone.`,
    "Bring the machine back. If it is off, and the pod can do without that data, force-delete the pod.",
  ]),
  "needs-consent": person(
    "A lost volume is not marked `unmoor/replicated`.",
    (f: OfPod & { about: readonly string[]; namespace: string; claims: readonly string[] }) => [
      `The data of ${list(f.about)} was on the lost machine. Starting afresh gives up all of it.`,
      `If the workload can rebuild it from its other members, run \`kubectl -n ${f.namespace} annotate pvc ${f.claims.join(" ")} unmoor/replicated=true\`.`,
    ],
  ),
  "last-copy": person("No other member of the workload is Ready.", (f: OfPod) => [
    `No other member of the workload of ${f.pod} is Ready, so its claim may stand for the last copy.`,
    "Restore it from a backup, or bring another member back.",
  ]),
  "discard-wait": time("The machine must have been gone for `discardLocalAfter`.", (f: OfPod & { ms: number }) => [
    `The machine must have been gone for ${span(f.ms)} before its data is given up.`,
  ]),
  "one-at-a-time": time("The member that started afresh last must have been Ready for as long.", (f: Behind) => [
    behind(f),
  ]),
  "one-at-a-time/stuck": personAfter(60 * MINUTES, "That member does not become Ready.", (f: Behind) => [
    behind(f),
    `Get ${f.member} Ready. If it has left the workload, delete what remains of it: its pod or its claim. If the two wait for each other, run \`unmoor release pod/${f.pod} --discard\`, and the same for the other.`,
  ]),
  "needs-approval/discard": person(
    "Most members of a workload are lost, so a discard waits for a person's yes.",
    (f: OfPod & { ready: number; size: number; workload: string }) => [
      `Only ${f.ready} of the ${f.size} members of ${f.workload} are Ready, and may not hold everything.`,
      `If they do, approve the incident or run \`unmoor release pod/${f.pod} --discard\`.`,
    ],
  ),
  "pod-returns/afresh": person("A member started afresh, on the dead node again.", (f: OfPod & { node: string }) => [
    `${f.pod} started afresh, and was scheduled onto ${f.node} again.`,
    `Its tolerations allow that. Run \`kubectl delete node ${f.node}\`.`,
  ]),
  "claim-leaving": personAfter(
    2 * MINUTES,
    "A discarded claim has yet to go.",
    (f: OfVolume & { finalizers: readonly string[] }) => [
      `Kubernetes is removing claim ${f.volume}.${f.finalizers.length > 0 ? ` It is kept by ${list(f.finalizers)}.` : ""}`,
      "Delete any pod that still names it, a finished one too, or ask the finalizer's controller why.",
    ],
  ),
};
