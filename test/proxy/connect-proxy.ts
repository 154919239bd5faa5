import { createServer } from "node:http";
import { connect } from "node:net";
import { listen } from "../contracts/kubernetes-support.ts";

const PASSWORD = "pr0xy/p@ss";

/** Wants a password, and takes every name to be this machine. */
export async function connectProxy() {
  const tunnels: string[] = [];
  const server = createServer().on("connect", ({ url = "", headers }, socket) => {
    if (headers["proxy-authorization"] !== `Basic ${btoa(`ops:${PASSWORD}`)}`) {
      socket.end("HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n");
      return;
    }
    const { hostname, port } = new URL(`http://${url}`);
    tunnels.push(hostname);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    socket.pipe(connect(Number(port), "127.0.0.1").on("error", () => socket.destroy())).pipe(socket);
  });
  const { url } = await listen(server);
  const urlWith = (password: string) => url.replace("//", `//ops:${encodeURIComponent(password)}@`);
  return { url: urlWith(PASSWORD), urlWith, tunnels };
}

/** A loopback server's URL, under a name that only the proxy knows. */
export const behindProxy = (url: string, name: string) => url.replace("127.0.0.1", `${name}.unmoor.test`);
