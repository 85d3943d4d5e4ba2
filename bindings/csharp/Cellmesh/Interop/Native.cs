// The functions of cellmesh.h.
using System;
using System.Runtime.InteropServices;

// It asks for UTF-16, and the library takes UTF-8.
#pragma warning disable CA2101

namespace Cellmesh
{
    internal static unsafe class Native
    {
        public const uint AbiVersion = 1;
        public const int Ok = 0;
        public const int Finished = 2;

        private const string Library = "cellmesh_c";
        private const CallingConvention C = CallingConvention.Cdecl;
        private const UnmanagedType Utf8 = UnmanagedType.LPUTF8Str;

        [UnmanagedFunctionPointer(C)]
        public delegate void Step(byte* entity, byte* input, double dt, IntPtr user);

        public static int Check(int status) => status >= 0 ? status : throw Failure(status);

        public static CellmeshException Failure(int status) =>
            new CellmeshException((Problem)status, Marshal.PtrToStringUTF8(cellmesh_error()));

        [DllImport(Library, CallingConvention = C)]
        private static extern IntPtr cellmesh_error();

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_game_new(uint abiVersion, in NativeRules rules, out IntPtr game);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_add_kind(Handle game, in NativeKind kind, out uint number);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_add_message(Handle game, in NativeMessage message, out uint number);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_add_solid(Handle game, in Solid shape);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_add_triangles(Handle game, DVec3* corners, nuint count);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_add_data(Handle game, [MarshalAs(Utf8)] string name, byte* bytes, nuint size);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_game_free(IntPtr game);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_cell_join(Handle game, in NativeCellOptions options, out IntPtr cell);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_begin_tick(Handle cell, double patience, out NativeTick tick);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_next_event(Handle cell, out NativeEvent next);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_end_tick(Handle cell);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_cell_stop(Handle cell);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_cell_free(IntPtr cell);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_reply(Handle cell, byte* data);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_admit(Handle cell, uint join, uint kind, byte* data);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_admit_spectator(Handle cell, uint join, in DVec3 at);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_refuse(Handle cell, uint join, [MarshalAs(Utf8)] string reason);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_write(
            Handle cell, uint kind, byte* field, MeshId* entities, nuint count, byte* values, nuint stride);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_read_blob(
            Handle cell, MeshId entity, byte* bytes, nuint capacity, out nuint size);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_write_blob(Handle cell, MeshId entity, byte* bytes, nuint size);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_spawn(
            Handle cell, MeshId parent, uint kind, byte* data, out MeshId entity);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_despawn(Handle cell, MeshId entity);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_teleport(Handle cell, MeshId entity, in DVec3 to);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_attach(Handle cell, MeshId entity, MeshId carrier, in DVec3 offset);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_detach(Handle cell, MeshId entity);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_get_ties(Handle cell, MeshId entity, out NativeTies ties);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_pin(
            Handle cell, MeshId entity, [MarshalAs(UnmanagedType.U1)] bool isPinned);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_set_membership(
            Handle cell, MeshId entity, [MarshalAs(Utf8)] string channel, [MarshalAs(UnmanagedType.U1)] bool isMember);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_kick(Handle cell, MeshId entity, [MarshalAs(Utf8)] string reason);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_random(Handle cell, MeshId entity, out ulong bits);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_send(Handle cell, MeshId entity, MeshId to, uint message, byte* data);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_remind(Handle cell, MeshId entity, long due, uint message, byte* data);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_offer(Handle cell, MeshId entity, MeshId to, uint message, byte* data);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_hand_player_to(
            Handle cell, MeshId entity, MeshId to, uint message, byte* data);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_tell(
            Handle cell, MeshId entity, Hearers hearers, [MarshalAs(Utf8)] string? channel, uint message, byte* data);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_nearby(
            Handle cell, MeshId entity, double radius, out NativeFindings findings);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_query(
            Handle cell, MeshId entity, NativeSearch* search, out NativeFindings findings);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_ask(
            Handle cell, MeshId entity, NativeSearch* search, uint message, byte* data);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_affect(
            Handle cell, MeshId entity, NativeSearch* search, uint message, byte* data);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_client_join(Handle game, in NativeClientOptions options, out IntPtr client);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_client_predict(Handle client, uint kind, Step step, IntPtr user);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_client_receive(Handle client);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_client_next_event(Handle client, out NativeEvent next);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_client_send_input(Handle client, byte* data, out uint sent);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_client_send(Handle client, uint message, byte* data, uint* request);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_client_read(
            Handle client, uint kind, byte* field, MeshId* entities, nuint count, byte* values, nuint stride);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_client_flush(Handle client);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_client_get_info(Handle client, out NativeClientInfo info);

        [DllImport(Library, CallingConvention = C)]
        public static extern int cellmesh_client_free(IntPtr client);
    }
}
