// A guest of the real libvirtd. unmoor switches it there or at its BMC, and the World only follows libvirt's events.
import { createInterface } from "node:readline";
import type { Libvirtd } from "../lab/libvirtd.ts";
import { eventually } from "../lab/wait.ts";
import { type Power, uuidOf } from "../lab/world.ts";
import { KERNEL_OPTIONS } from "./guest.ts";
import type { Box, Hypervisor, Site } from "./site.ts";

function powerAfter(event: string): Power | undefined {
  if (event === "Stopped Saved") return "hibernated";
  if (event.startsWith("Stopped")) return "off";
  return event.startsWith("Started") ? "running" : undefined;
}

export async function underLibvirt(
  { world, guest }: Site,
  libvirtd: Libvirtd,
  { machine, at, devices, onBoot }: Box,
): Promise<Hypervisor> {
  const { id, name } = machine;
  await libvirtd.define(name, uuidOf(machine), {
    memoryMb: 1024,
    os: `<kernel>${guest.kernel}</kernel><initrd>${guest.initramfs}</initrd>
      <cmdline>${KERNEL_OPTIONS} systemd.hostname=${name}</cmdline>`,
    xml: `<devices>
      <disk type="file"><driver type="qcow2"/><source file="${at}.qcow2"/><target dev="vda" bus="virtio"/></disk>
      <serial type="file"><source path="${at}.console"/></serial>
      <controller type="usb" model="none"/><memballoon model="none"/>
    </devices>
    <qemu:commandline>${devices.map((arg) => `<qemu:arg value="${arg}"/>`).join("")}</qemu:commandline>`,
  });

  createInterface({ input: libvirtd.events().child.stdout as NodeJS.ReadableStream }).on("line", (line) => {
    const event = line.split(`domain '${name}': `)[1] ?? "";
    const power = powerAfter(event);
    if (event === "Started Booted") onBoot();
    if (power) world.setPower(id, power);
  });
  const virsh = async (command: string): Promise<void> => void (await libvirtd.virsh(command, name));
  return {
    start: () => virsh("start"),
    kill: async () => (machine.power === "running" ? virsh("destroy") : undefined),
    freeze: () => virsh("suspend"),
    thaw: () => virsh("resume"),
    reset: () => virsh("reset"),
    async pressButton() {
      await virsh("shutdown");
      await eventually(() => machine.power === "off", 120_000);
    },
  };
}
