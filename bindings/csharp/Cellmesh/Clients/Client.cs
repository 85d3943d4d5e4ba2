using System;
using System.Collections.Generic;
using System.Runtime.ExceptionServices;
using System.Runtime.InteropServices;

namespace Cellmesh
{
    /// <summary>A connection to a world. In each frame: <see cref="Update"/>, <see cref="SendInput"/>, draw.</summary>
    public sealed unsafe class Client : IDisposable
    {
        private static readonly Native.Step Trampoline = RunStep;

        /// <summary>The client whose input this thread is sending.</summary>
        [ThreadStatic]
        private static Client? stepping;

        private readonly Handle handle;
        private readonly Types types;
        private readonly List<ClientKind?> kinds = new List<ClientKind?> { null };
        private readonly Dictionary<uint, Handler> handlers = new Dictionary<uint, Handler>();
        private Replica?[] slots = new Replica?[64];
        private Native.Step? step;
        private ExceptionDispatchInfo? stepFailure;

        /// <summary>
        /// Joins the world at a URL, by default <c>http://127.0.0.1:4700</c>, and waits until the game has let the player in.
        /// Without a token they are a guest. With a place, they look on from there, in the first zone or a named one.
        /// </summary>
        public Client(Game game, string? server = null, string name = "", string? token = null, DVec3? watchFrom = null, string? zone = null)
        {
            handle = game.Join(out types, (declared, texts) =>
            {
                DVec3 at = watchFrom.GetValueOrDefault();
                var options = new NativeClientOptions
                {
                    Server = texts.Of(server),
                    Name = texts.Of(name),
                    Token = texts.Of(token),
                    WatchFrom = watchFrom.HasValue ? &at : null,
                    Zone = texts.Of(zone),
                };
                Native.Check(Native.cellmesh_client_join(declared, options, out IntPtr client));
                return new Handle(client, Native.cellmesh_client_free);
            });
            kinds.AddRange(types.Map(layout => layout.ForClient(types.NumberOf(layout.Class))));
        }

        private delegate void Handler(in NativeEvent next);

        /// <summary>The client is in another zone, which has this name.</summary>
        public event Action<string>? Crossed;

        /// <summary>The entity that it drives.</summary>
        public MeshId? Id => Info.Entity is { Bits: not 0 } id ? id : null;

        /// <summary>The world time that it shows, in seconds.</summary>
        public double Time => Info.Time;

        /// <summary>How many seconds that is behind the newest state that can have arrived.</summary>
        public double Delay => Info.Delay;

        /// <summary>The seconds that a packet takes to the gateway and back.</summary>
        public double RoundTrip => Info.RoundTrip;

        /// <summary>How fast world time passes: 1, or less under overload.</summary>
        public double Speed => Info.Speed;

        /// <summary>How many times the prediction has been wrong.</summary>
        public ulong Corrections => Info.Corrections;

        /// <summary>Whether its connection has failed, and it is making another.</summary>
        public bool IsResuming => Info.IsResuming;

        private NativeClientInfo Info
        {
            get
            {
                Native.Check(Native.cellmesh_client_get_info(handle, out NativeClientInfo info));
                return info;
            }
        }

        /// <summary>The entities of a kind that are to be drawn.</summary>
        public Roster<Shown<T>> Entities<T>() where T : class, new() => ((ClientKind<T>)kinds[(int)types.KindOf(typeof(T))]!).Roster;

        /// <summary>
        /// Says what to do with a message, given its sender and the number of the request that it answers, or 0. The next
        /// message is read into the same object: copy what you keep.
        /// </summary>
        public void On<TMessage>(Action<TMessage, MeshId, uint> handle) where TMessage : class, new()
        {
            (Layout<TMessage> layout, var message) = (types.LayoutOf<TMessage>(), new TMessage());
            handlers[types.NumberOf(typeof(TMessage))] = (in NativeEvent next) =>
            {
                layout.Read(next.Data, message);
                handle(message, next.Sender, next.Number);
            };
        }

        /// <summary>
        /// Has the player's entity move as soon as they ask. <paramref name="move"/> is one tick of movement as the cell does
        /// it, given the tick's length. It changes the state and nothing else, as it is run many times. A later call replaces this one.
        /// </summary>
        public void Predict<T, TInput>(Action<T, TInput, double> move) where T : class, new() where TInput : class, new()
        {
            types.RequireInput(typeof(TInput));
            (Layout<T> layout, Layout<TInput> inputLayout) = (types.LayoutOf<T>(), types.LayoutOf<TInput>());
            (var state, var controls) = (new T(), new TInput());
            Native.Check(Native.cellmesh_client_predict(handle, types.KindOf(typeof(T)), Trampoline, IntPtr.Zero));
            step = (entity, input, dt, _) =>
            {
                layout.Read(entity, state);
                inputLayout.Read(input, controls);
                move(state, controls, dt);
                layout.Write(state, entity);
            };
        }

        /// <summary>
        /// Takes in what has arrived, runs the handlers, and moves every entity on to the present. Once the visit has ended it
        /// destroys them all, and throws with the reason.
        /// </summary>
        public void Update()
        {
            int status = Native.cellmesh_client_receive(handle);
            CellmeshException? failure = status < 0 ? Native.Failure(status) : null;
            while (Native.Check(Native.cellmesh_client_next_event(handle, out NativeEvent next)) == Native.Ok)
            {
                Dispatch(next);
            }
            ReadAndFlush(onlyOwn: false);
            if (failure != null)
            {
                throw failure;
            }
        }

        /// <summary>
        /// Says what the player now asks for. It is sent once a tick, and this returns whether it was: so go on asking for a
        /// click until it has been.
        /// </summary>
        public bool SendInput<TInput>(TInput input) where TInput : class, new()
        {
            types.RequireInput(typeof(TInput));
            fixed (byte* data = types.Encode(input, out _))
            {
                (stepping, stepFailure) = (this, null);
                int status = Native.cellmesh_client_send_input(handle, data, out uint sent);
                stepping = null;
                stepFailure?.Throw();
                Native.Check(status);
                ReadAndFlush(onlyOwn: true);
                return sent > 0;
            }
        }

        /// <summary>Sends the player's entity a message, reliably and in order.</summary>
        public void Send<TMessage>(TMessage message) where TMessage : class, new() => Send(message, null);

        /// <summary>Likewise, and returns a number that the reply bears.</summary>
        public uint Request<TRequest>(TRequest request) where TRequest : class, new()
        {
            uint number;
            Send(request, &number);
            return number;
        }

        /// <summary>Leaves the world.</summary>
        public void Dispose() => handle.Dispose();

        /// <summary>No exception may pass through the native library.</summary>
        [MonoPInvokeCallback(typeof(Native.Step))]
        private static void RunStep(byte* entity, byte* input, double dt, IntPtr user)
        {
            try
            {
                stepping!.step!(entity, input, dt, user);
            }
            catch (Exception error)
            {
                stepping!.stepFailure ??= ExceptionDispatchInfo.Capture(error);
            }
        }

        private void Send<TMessage>(TMessage message, uint* request) where TMessage : class, new()
        {
            fixed (byte* data = types.Encode(message, out uint type))
            {
                Native.Check(Native.cellmesh_client_send(handle, type, data, request));
            }
        }

        private void ReadAndFlush(bool onlyOwn)
        {
            foreach (ClientKind? kind in kinds)
            {
                kind?.Read(handle, onlyOwn);
            }
            Native.Check(Native.cellmesh_client_flush(handle));
        }

        private void Dispatch(in NativeEvent next)
        {
            if (next.Type <= EventType.Destroy)
            {
                Buffers.Fit(ref slots, (int)next.Slot + 1);
                kinds[(int)next.Kind]!.Apply(handle, next, ref slots[next.Slot]);
            }
            else if (next.Type == EventType.Crossed)
            {
                Crossed?.Invoke(Marshal.PtrToStringUTF8(next.Name));
            }
            else if (handlers.TryGetValue(next.Message, out Handler handler))
            {
                handler(next);
            }
        }
    }

    /// <summary>Compilers that work ahead of time know this by name, and make a way in from native code.</summary>
    [AttributeUsage(AttributeTargets.Method)]
    internal sealed class MonoPInvokeCallbackAttribute : Attribute
    {
        public MonoPInvokeCallbackAttribute(Type type) => Type = type;

        public Type Type { get; }
    }
}
