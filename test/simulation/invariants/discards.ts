// Data is discarded only with consent.
import { pathOf } from "../../../src/model/records.ts";
import { isGone } from "../../lab/world.ts";
import { LATE_MS, PROOF_MS, STALE_READ_MS } from "../bounds.ts";
import type { Objects, Pod, Volume } from "../model/api.ts";
import { type Host, hostNamed } from "../model/host.ts";
import type { Ledger } from "./ledger.ts";

/** How long a member can have been dead and still have looked alive to the reconcile that is under way. */
const UNNOTICED_MS = LATE_MS + 4 * PROOF_MS;

export function judgeDiscards(ledger: Ledger) {
  const { model, policy } = ledger;
  const { api, time, world } = model;
  const last = new Map<string, { claim: Objects["claim"]; member: string; atMs: number }>();
  const discarded = new Set<string>();
  const memberOf = (claim: string): string => claim.slice(claim.indexOf("-") + 1);

  function hasServed(pod: Pod | undefined): boolean {
    return (
      pod?.containers === "running" && time.now() - (hostNamed(model, pod.node)?.renewals.at(-1) ?? 0) <= UNNOTICED_MS
    );
  }

  /** For how long it has been gone. One that its group has only just made again has lost its data all the same. */
  function goneForMs(host: Host): number {
    const changes = world.timeline.filter((event) => event.type === "power" && event.machineId === host.id);
    // One that was made again, and destroyed before it reported, has held no data.
    const lostAtMs = ledger.destroyedAtMs(host, host.renewals.at(-1)) ?? time.now();
    if (isGone(host.machine)) return Math.max(ledger.deadForMs(host), time.now() - lostAtMs);
    const remade = changes.findLastIndex((event) => event.type === "power" && event.from === "terminated");
    const isUnseen = remade > 0 && time.now() - changes[remade].atMs <= PROOF_MS + STALE_READ_MS;
    return isUnseen ? time.now() - changes[remade - 1].atMs : -1;
  }

  return {
    /** Its claim has been discarded, so it has to be made again. */
    isAfresh: (pod: Pod): boolean => discarded.has(pod.name),

    /** For the removal of a claim or a PersistentVolume. Gives the machine that held the data. */
    judge(
      kind: string,
      object: { name: string },
      what: string,
      isProven: (host: Host | undefined) => boolean,
    ): Host | undefined {
      const require = (holds: unknown, rule: string, why: string): void =>
        ledger.require(holds, rule, `${what} ${why}`);
      const claim = kind === "claim" ? (object as Objects["claim"]) : undefined;
      const volume = claim ? api.volume.get(claim.volume ?? "") : (object as Volume);
      const named = model.hosts.filter(({ name }) => name === volume?.pinnedTo?.value);
      const host = named.findLast(isProven) ?? named[0];
      require(volume && host, "discard-unpinned", "though it is pinned to no machine");
      if (!volume || !host) return undefined;

      const ordered = ledger.isOrdered(host, "discard");
      const lost = host.ref && !host.bmc ? goneForMs(host) >= 0 && isProven(host) : ordered && !api.node.has(host.name);
      require(lost || ledger.isGivenUp(host), "discard-not-gone", `without proof that ${host.id} is gone`);
      require(!ledger.isIgnoredVolume(volume), "ignored", "though it is ignored");
      require(claim || volume.released, "discard-bound", "though it is still bound");
      if (!claim) return host;

      const app = volume.storageClass ?? "";
      const member = memberOf(claim.name);
      const members = model.apps.find(({ name }) => name === app)?.on.length ?? 0;
      const serving = [...api.pod.values()].filter((pod) => pod.app === app && pod.name !== member && hasServed(pod));
      require(claim.replicated ||
        api.storageClass.get(app)?.replicated, "discard-no-consent", "without unmoor/replicated");
      require(ordered || goneForMs(host) >= policy.discardLocalAfterMs, "discard-early", "before discardLocalAfter");
      require(serving.length > 0, "discard-last-copy", "while no other member is Ready");
      const isDenied = ledger.denials.some((denial) => denial.member === member && ledger.stands(denial));
      require(!isDenied, "denied", "though a person has said no");
      const before = (last.get(app)?.atMs ?? 0) > ledger.forgotAtMs ? last.get(app) : undefined;
      require(ordered ||
        before?.member === member ||
        serving.length * 2 >= members, "discard-most-lost", "though most members are lost");
      if (before && before.member !== member) {
        const previous = api.claim.get(pathOf(before.claim));
        const happened = previous?.uid !== before.claim.uid || previous.deletedAtMs !== undefined;
        const pod = api.pod.get(`${claim.namespace}/${before.member}`);
        const settled = time.now() - before.atMs >= policy.discardLocalAfterMs && hasServed(pod);
        require(!happened || settled, "discard-out-of-turn", `before ${before.member} has settled`);
      }
      discarded.add(member);
      last.set(app, { claim, member, atMs: time.now() });
      return host;
    },
  };
}
