import { type GetServerInfoResponse, type Session, Sharing } from "lifestream";

export type Caller = Pick<GetServerInfoResponse, "caller" | "role" | "everyoneIsAdmin">;

const ROLES = ["viewer", "guest", "member", "admin"] as const;

export function isAtLeast({ role }: Caller, least: (typeof ROLES)[number]): boolean {
  return (ROLES as readonly string[]).indexOf(role) >= ROLES.indexOf(least);
}

export interface Rights {
  controls: boolean;
  draws: boolean;
}

/** Without a session, the board is the caller's own. */
export function rightsOf(who: Caller, session?: Session): Rights {
  const isCreator = !session || session.openToMembers || session.creator === who.caller;
  const controls = isAtLeast(who, session ? (isCreator ? "member" : "admin") : "guest");
  return {
    controls,
    draws: controls || (session?.sharing === Sharing.DRAW && isAtLeast(who, "guest")),
  };
}
