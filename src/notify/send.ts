// One try at one notice on one channel.

import { count } from "../http/metrics/tally.ts";
import { pasteable } from "../model/commands.ts";
import { hasPassed, nowOn, plus } from "../model/time.ts";
import type { Channel, Delivery, Message } from "./channel.ts";
import type { NotifyDeps } from "./deps.ts";
import { signLink } from "./links.ts";
import { GIVE_UP_MS, type Lane, laneOf, pendingOf, type Queued, type Thread } from "./outbox.ts";

const SEND_MS = 10_000;
/** What a send under way is given once the process is stopping. */
const GRACE_MS = 2_000;
const CLAIM_MS = 30_000;
const FIRST_RETRY_MS = 3_000;
const LONGEST_RETRY_MS = 300_000;
const COUNTED_AS = { sent: "sent", retry: "failed", refused: "dropped" };

/** It ends in time even if the channel ignores its signal, and never rejects. */
export async function send(channel: Channel, message: Message, ref?: string, stop?: AbortSignal): Promise<Delivery> {
  const controller = new AbortController();
  const timers: ReturnType<typeof setTimeout>[] = [];
  const abortIn = (ms: number): void => void timers.push(setTimeout(() => controller.abort(), ms));
  const hurry = (): void => abortIn(GRACE_MS);
  abortIn(stop?.aborted ? GRACE_MS : SEND_MS);
  stop?.addEventListener("abort", hurry);
  const late = new Promise<Delivery>((resolve) => {
    const detail = "No answer came in time. Check the address and the network.";
    controller.signal.addEventListener("abort", () => resolve({ result: "retry", detail }));
  });
  try {
    return await Promise.race([late, channel.send(message, { signal: controller.signal, ref })]);
  } catch (error) {
    return { result: "retry", detail: `The channel failed (${error instanceof Error ? error.name : "no reason"}).` };
  } finally {
    for (const timer of timers) clearTimeout(timer);
    stop?.removeEventListener("abort", hurry);
  }
}

/** The link is signed now, so that it is never stored and a late delivery still has its full hour. */
async function messageFor({ scope, publicUrl, secret, clock }: NotifyDeps, { notice }: Queued): Promise<Message> {
  const { announce: _, ...message } = notice;
  const { incident: id, question: approval, urgency, next } = notice;
  const approveUrl =
    publicUrl && secret && id && approval && urgency !== "info"
      ? await signLink({ secret, publicUrl, id, askedAtMs: approval.askedAtMs, nowMs: clock.wall() })
      : undefined;
  const url = publicUrl && `${publicUrl}/${id ? `incidents/${id}` : ""}`;
  return { ...message, next: next && pasteable(next, { cluster: scope, url: publicUrl }), approveUrl, url };
}

const withLane = (thread: Thread, name: string, lane: Lane): Thread => ({
  ...thread,
  lanes: { ...thread.lanes, [name]: lane },
});

function settled(lane: Lane, { number, notice }: Queued, delivery: Delivery, nowMs: number): Lane {
  if (delivery.result === "retry") {
    const backOffMs = Math.min(FIRST_RETRY_MS * 2 ** (lane.tries - 1), LONGEST_RETRY_MS);
    const { afterMs } = delivery;
    return { ...lane, notBeforeMs: nowMs + Math.max(backOffMs, afterMs ?? 0), throttled: afterMs !== undefined };
  }
  const ref = delivery.result === "sent" && delivery.ref ? { thread: notice.thread, value: delivery.ref } : lane.ref;
  return { done: number, tries: 0, notBeforeMs: 0, ref };
}

/** Claims the thread's next notice, so that no other responder sends it too, and records how it went. */
export async function sendNext(
  deps: NotifyDeps,
  key: string,
  name: string,
  channel: Channel,
  stop?: AbortSignal,
): Promise<void> {
  const { outbox, clock, log } = deps;
  const entry = await outbox.get(key);
  const [queued] = entry ? pendingOf(entry.value, name, channel) : [];
  if (!entry || !queued) return;
  const before = laneOf(entry.value, name);
  if (before.notBeforeMs > clock.now()) return;
  const claimedAt = nowOn(clock);
  const lane = { ...before, tries: before.tries + 1, notBeforeMs: claimedAt.ms + CLAIM_MS, throttled: false };
  if (!(await outbox.put(key, withLane(entry.value, name, lane), entry.version))) return;

  const { id, thread, type, incident, atMs } = queued.notice;
  const ref = lane.ref?.thread === thread ? lane.ref.value : undefined;
  const message = await messageFor(deps, queued);
  // Past its claim, another responder may have sent it and its end too. It would then raise an alert for good.
  if (hasPassed(plus(claimedAt, CLAIM_MS - SEND_MS), nowOn(clock))) return;
  const tried = await send(channel, message, ref, stop);
  const hopeless = tried.result === "retry" && clock.now() >= atMs + GIVE_UP_MS;
  const delivery: Delivery = hopeless
    ? { result: "refused", detail: `It has failed for a day. ${tried.detail}` }
    : tried;

  await outbox.update(key, (now) =>
    now && laneOf(now, name).done < queued.number
      ? withLane(now, name, settled(lane, queued, delivery, clock.now()))
      : undefined,
  );
  const fields = { cluster: deps.name, channel: name, notification: id, type, incident, tries: lane.tries };
  if (delivery.result === "sent") log.info("notified", fields);
  else if (delivery.result === "retry")
    log.warn("a notification failed, and will be tried again", { ...fields, error: delivery.detail });
  else log.error("a notification was given up", { ...fields, error: delivery.detail });
  await count(deps.tallies, ["notifications", name, COUNTED_AS[delivery.result]]);
}
