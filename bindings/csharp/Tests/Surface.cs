using System.Reflection;

namespace Tests;

/// <summary>What a program can name in the library, for `release/surface`.</summary>
internal static class Surface
{
    public static IEnumerable<string> Lines(Assembly library) =>
        library.GetExportedTypes().OrderBy(type => type.FullName, StringComparer.Ordinal).SelectMany(type =>
            type.GetMembers(BindingFlags.Public | BindingFlags.Instance | BindingFlags.Static | BindingFlags.DeclaredOnly)
                .Select(Describe).OfType<string>().Order(StringComparer.Ordinal).Prepend($"== {type} : {type.BaseType}"))
            .Select(line => line.Replace("System.", "").Replace("Cellmesh.", ""));

    // Properties and events are told by their accessors. A caller may name a parameter, or leave out one that has a default.
    private static string? Describe(MemberInfo member) => member switch
    {
        FieldInfo { IsSpecialName: false } field => $"{field.FieldType} {field.Name}{(field.IsLiteral ? $" = {field.GetRawConstantValue()}" : "")}",
        MethodBase method => $"{(method.IsStatic ? "static " : "")}{(method as MethodInfo)?.ReturnType} {method.Name}".TrimStart()
            + (method.IsGenericMethod ? $"<{string.Join<Type>(", ", method.GetGenericArguments())}>" : "")
            + $"({string.Join(", ", method.GetParameters().Select(it => $"{it.ParameterType} {it.Name}{(it.IsOptional ? "?" : "")}"))})",
        _ => null,
    };
}
