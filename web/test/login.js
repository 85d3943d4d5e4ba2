// The login server of docs/access.md.
import { SignJWT } from "jose";

const token = await new SignJWT({ rights: ["play"] })
  .setProtectedHeader({ alg: "HS256" })
  .setSubject("ada")
  .setAudience("cellmesh")
  .setExpirationTime("5m")
  .sign(new TextEncoder().encode(process.env.CELLMESH_TOKEN_SECRET));
console.log(token);
