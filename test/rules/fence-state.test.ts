// Each transition of a fence, beside the nearest case that does not take it.
import { expect, test } from "vitest";
import { decision, fenceIn, type Given, lease, machine, NOW, node, REF, silent, tried } from "./fixtures.ts";

const reads = (power, over = {}) => ({ machines: [machine(power, over)] });
const sent = (action: string, result: string, ...agosMs: number[]) => ({
  attempts: agosMs.map((agoMs) => tried({ action, key: action }, result, agoMs)),
});
const stop = (result: string, ...agosMs: number[]) => sent("powerOff", result, ...agosMs);
const start = (agoMs: number) => sent("powerOn", "done", agoMs);
const marked = (mark: string) => ({ node: node({ annotations: { "unmoor/fenced": mark } }) });
const OFF = reads("off");
const HEARD = { lease: lease(0) };

// Unless a row says otherwise, the machine runs and its Lease is late.
// biome-ignore format: a row a case
const ROWS: [from: string, forMs: number, to: string, when: string, Given][] = [
  ...["silent", "stopping", "failed", "stuck", "leftOff", "off", "waking", "starting", "booting"].flatMap((from) => [
    [from, 0, "none", "the machine is gone", reads("terminated")],
    [from, 0, "none", "another machine has the node", reads("off", { id: "m-2" })],
    [from, 0, from, "the source cannot be read", reads("unknown")],
  ]),
  ...["silent", "failed", "stuck", "waking", "starting", "booting"].map((from) => [from, 9_000, "stopping", "a power-off is sent", stop("done", 0)]),
  ["silent", 9_000, "stopping", "a power-off gets no answer", stop("unknown", 0)],
  ["silent", 9_000, "silent", "a power-off was never sent", stop("retry", 0)],

  ["none", 0, "off", "it is off, with another store's mark", { ...OFF, ...marked(`${REF.id} s1`) }],
  ["silent", 9_000, "off", "it is off, with another store's mark", { ...OFF, ...marked(`${REF.id} s1`) }],
  ["none", 0, "none", "the mark is from an earlier silence", { ...OFF, ...marked(`${REF.id} s0`) }],
  ["none", 0, "silent", "it runs with a late Lease", {}],
  ["none", 0, "none", "its Lease moves", HEARD],
  ["silent", 9_000, "failed", "the power-off is refused", stop("refused", 0)],
  ["silent", 9_000, "failed", "three power-offs came to nothing", stop("unknown", 300_000, 200_000, 100_000)],
  ["silent", 9_000, "silent", "two came to nothing", stop("unknown", 200_000, 100_000)],
  ["silent", 9_000, "none", "its Lease moves", HEARD],
  ["silent", 9_000, "none", "somebody else stops it", OFF],

  ["stopping", 9_000, "off", "it reads off", { ...stop("done", 9_000), ...OFF }],
  ["stopping", 9_000, "silent", "it runs in another boot", { ...stop("done", 9_000), ...reads("running", { boot: "2" }) }],
  ["stopping", 60_000, "none", "it is alive, and the call can no longer land", { ...stop("done", 60_000), ...HEARD }],
  ["stopping", 59_999, "stopping", "it is alive, and the call may still land", { ...stop("done", 59_999), ...HEARD }],
  ["stopping", 60_000, "silent", "a call with no answer can no longer land", stop("unknown", 60_000)],
  ["stopping", 599_999, "stopping", "an accepted stop does not show yet", stop("done", 599_999)],
  ["stopping", 600_000, "failed", "it still runs after fenceTimeout", stop("done", 600_000)],
  ["stopping", 600_000, "stuck", "our stop is still stuck after fenceTimeout", { ...stop("done", 600_000), ...reads("changing") }],
  ["stopping", 600_000, "stopping", "that read is from before a suspend", { ...stop("done", 600_000), ...reads("changing"), askedAtMs: NOW - 590_000 }],
  ["stopping", 9_000, "stopping", "it runs in another boot, which a call with no answer can still hit", { ...stop("unknown", 9_000), ...reads("running", { boot: "2" }) }],
  ["stuck", 9_000, "stuck", "nothing changes", reads("changing")],
  ["stuck", 9_000, "leftOff", "it goes off, by our stop or a person's", OFF],
  ["stuck", 9_000, "silent", "it runs again", {}],
  ["stopping", 59_999, "off", "it reads off while a call with no answer can land", { ...stop("unknown", 59_999), ...OFF }],
  ["stopping", 60_000, "leftOff", "it reads off only after that", { ...stop("unknown", 60_000), ...OFF }],
  ["stopping", 60_000, "off", "it was seen to stop in between", { ...stop("unknown", 60_000), ...OFF, notes: { lastDown: { atMs: NOW - 50_000, heartbeat: false } } }],
  ["leftOff", 9_000, "leftOff", "it stays off", OFF],
  ["leftOff", 9_000, "leftOff", "a detach makes it read as changing", reads("changing")],
  ["leftOff", 9_000, "none", "a cleanup leaves it off", { ...OFF, asked: "cleanup" }],
  ["leftOff", 9_000, "silent", "somebody starts it", {}],
  ["failed", 9_000, "none", "a person stops it", OFF],
  ["failed", 9_000, "none", "its Lease moves", HEARD],
  ["failed", 9_000, "silent", "it has been restarted", { notes: { lastDown: { atMs: NOW - 5_000, heartbeat: false } } }],
  ["failed", 9_000, "failed", "nothing changes", {}],

  ...["off", "waking", "starting", "booting"].flatMap((from) => [
    [from, 9_000, "none", "its Lease moves", HEARD],
    [from, 9_000, "none", "a cleanup leaves it off", { ...OFF, ...sent("powerOn", "done", 140_000, 80_000, 20_000), asked: "cleanup" }],
  ]),
  ["off", 9_000, "none", "a cleanup follows a refused power-on", { ...OFF, ...sent("powerOn", "refused", 5_000), asked: "cleanup" }],
  ["starting", 9_000, "starting", "a cleanup follows a power-on that has yet to show", { ...OFF, ...start(9_000), asked: "cleanup" }],
  ["off", 9_000, "off", "a cleanup follows a power-on that came to nothing", { ...OFF, ...start(70_000), asked: "cleanup" }],
  ["off", 9_000, "off", "its last renewal is dated just after the stop", { ...OFF, lease: lease(7_000) }],
  ["off", 9_000, "off", "a cleanup comes before any power-on", { ...OFF, asked: "cleanup" }],
  ["off", 9_000, "starting", "a power-on is sent", { ...OFF, ...start(0) }],
  ["off", 9_000, "waking", "it runs unasked", {}],
  ["off", 9_000, "waking", "it changes unasked", reads("changing")],
  ["waking", 9_000, "off", "that was a stale read", { ...OFF, ...stop("done", 20_000) }],
  ["waking", 9_000, "none", "somebody has started and stopped it", { ...reads("off", { boot: "2" }), ...stop("done", 20_000) }],
  ["waking", 9_000, "off", "a call with no answer may have stopped the new boot", { ...reads("off", { boot: "2" }), ...stop("unknown", 20_000) }],
  ["waking", 9_000, "waking", "its Lease moves while such a call can land", { ...HEARD, ...stop("unknown", 20_000) }],
  ["waking", 29_999, "waking", "the reads may not have settled", {}],
  ["waking", 30_000, "silent", "it goes on running", {}],
  ["starting", 9_000, "booting", "it runs", start(9_000)],
  ["starting", 59_999, "starting", "the power-on may still show", { ...OFF, ...start(59_999) }],
  ["starting", 60_000, "off", "the power-on came to nothing", { ...OFF, ...start(60_000) }],
  ["booting", 29_999, "booting", "it reads off, which may be stale", OFF],
  ["booting", 30_000, "none", "somebody has stopped it again", OFF],
  ["booting", 9_000, "silent", "it has no Node to report to", { node: undefined }],
  ["booting", 300_000, "booting", "its kubelet has yet to report", {}],
];

test.each(ROWS)("%s for %i ms is %s when %s", (from, forMs, to, _when, given) => {
  const fence = from === "none" ? undefined : fenceIn(from, forMs);
  const { notes } = decision(silent({}, { lease: lease(900_000), ...given, notes: { ...given.notes, fence } }));
  expect(notes.fence?.state ?? "none").toBe(to);
});
